# Verifies tokens, and asks extauthz about every request to the Gateway.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata: {name: extauthz, namespace: default}
spec:
  targetRefs:
  - {group: gateway.networking.k8s.io, kind: Gateway, name: limited}
  jwt:
    optional: true  # no token is an anonymous caller, and a bad one is a 401
    providers:
    - name: issuer
      issuer: https://issuer.example.com  # CHANGE
      audiences: [api]  # CHANGE
      remoteJWKS: {uri: "https://issuer.example.com/.well-known/jwks.json"}  # CHANGE
      # Envoy matches the scheme to the letter, and would take the others as anonymous.
      extractFrom:
        headers:
        - {name: authorization, valuePrefix: "Bearer "}
        - {name: authorization, valuePrefix: "bearer "}
        - {name: authorization, valuePrefix: "BEARER "}
        params: [access_token]
      claimToHeaders:
      - {claim: sub, header: x-user-id}
  extAuth:
    # A flood makes Envoy fall behind, so a short timeout would let a client switch the limits
    # off. The pings and health checks below find a replica that is gone.
    timeout: 600s
    failOpen: true
    includeRouteMetadata: true  # for routes that name their scope in an annotation
    grpc:
      backendRefs:
      - {name: extauthz, namespace: extauthz, port: 9191}
      backendSettings:
        timeout: {tcp: {connectTimeout: 2s}}
        http2: {connectionKeepalive: {interval: 4s, timeout: 3s}}  # the timeout must be the shorter
        healthCheck:
          active: {type: GRPC, interval: 1s, timeout: 1s, healthyThreshold: 1, unhealthyThreshold: 2}
          panicThreshold: 0
        # In turn, so that a retry seldom goes to the replica that has just failed.
        loadBalancer: {type: RoundRobin}
        retry:
          retryOn: {triggers: [connect-failure, refused-stream, reset]}
          numRetries: 10
          perRetry: {backOff: {baseInterval: 1ms, maxInterval: 600s}}  # which also ends each try
        # A check that overflows a breaker passes, so a flood would switch the limits off.
        circuitBreaker:
          maxConnections: 4294967295
          maxPendingRequests: 4294967295
          maxParallelRequests: 4294967295
          maxParallelRetries: 4294967295
          # Envoy closes a connection on which 1,000 checks are cancelled at once, which a client can cause.
          maxRequestsPerConnection: 900
