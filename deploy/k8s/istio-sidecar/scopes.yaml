# A sidecar has one inbound route for each port, which gets the policy's default. These go before
# it, to give paths their scopes. CHANGE each 8080 to the port that the container listens on.
# Each pattern also matches /upload/photo, /upload.json and /UPLOAD.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: extauthz-scopes
  namespace: default  # CHANGE
spec:
  workloadSelector:
    labels: {app: web}  # CHANGE
  configPatches:
  - applyTo: HTTP_ROUTE
    match:
      context: SIDECAR_INBOUND
      routeConfiguration: {portNumber: 8080}
    patch:
      operation: INSERT_FIRST
      value:
        name: contact
        match: {safe_regex: {regex: '(?i)/contact([./].*)?'}}
        route: {cluster: "inbound|8080||", timeout: 0s}  # no timeout, as on Istio's own route
        metadata: {filter_metadata: {extauthz: {scope: contact}}}
  - applyTo: HTTP_ROUTE
    match:
      context: SIDECAR_INBOUND
      routeConfiguration: {portNumber: 8080}
    patch:
      operation: INSERT_FIRST
      value:
        name: upload
        match: {safe_regex: {regex: '(?i)/upload([./].*)?'}}
        route: {cluster: "inbound|8080||", timeout: 0s}  # no timeout, as on Istio's own route
        metadata: {filter_metadata: {extauthz: {scope: upload}}}
