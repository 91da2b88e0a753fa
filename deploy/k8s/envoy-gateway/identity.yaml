# Removes a client's own copy of every header that the policy names under identity.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
metadata: {name: extauthz, namespace: default}
spec:
  targetRefs:
  - {group: gateway.networking.k8s.io, kind: Gateway, name: limited}
  headers:
    earlyRequestHeaders:
      remove: [x-user-id]
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
metadata: {name: extauthz, namespace: default}
spec:
  # By default the check comes before the token is verified, and every caller is anonymous.
  filterOrder:
  - {name: envoy.filters.http.ext_authz, after: envoy.filters.http.jwt_authn}
  # Under Cluster, every client would have a node's address.
  provider:
    type: Kubernetes
    kubernetes: {envoyService: {externalTrafficPolicy: Local}}
  # Envoy takes one request from each connection in turn, so that a flood does not hold up its pings.
  bootstrap:
    type: Merge
    value: |
      layered_runtime:
        layers:
        - name: extauthz
          static_layer: {http.max_requests_per_io_cycle: 1}
