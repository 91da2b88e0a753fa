# How proxies connect to extauthz. It needs Istio 1.31; for an older one, see docs/istio.md.
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: extauthz, namespace: extauthz}
spec:
  host: extauthz.extauthz.svc.cluster.local
  trafficPolicy:
    connectionPool:
      tcp: {connectTimeout: 2s}
      http:
        # Ends the wait on a replica that has frozen. One that is only busy still answers pings.
        http2KeepAlive: {interval: 1s, timeout: 4s}
        # Envoy closes a connection on which 1,000 checks are cancelled at once, which a client can cause.
        maxRequestsPerConnection: 900
