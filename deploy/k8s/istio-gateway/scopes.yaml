# Gives routes their scopes, by the name of a VirtualService's route or of an HTTPRoute's rule.
# A route that is not listed gets the policy's default, and so does one whose name is misspelt.
# Repeat each route under the policy's routes, which catch spellings such as /upload.json.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: extauthz-scopes
  namespace: istio-system  # CHANGE
spec:
  workloadSelector:
    labels: {istio: ingressgateway}  # CHANGE
  configPatches:
  - applyTo: HTTP_ROUTE
    match:
      context: GATEWAY
      routeConfiguration: {vhost: {route: {name: contact}}}
    patch:
      operation: MERGE
      value:
        metadata: {filter_metadata: {extauthz: {scope: contact}}}
  - applyTo: HTTP_ROUTE
    match:
      context: GATEWAY
      routeConfiguration: {vhost: {route: {name: upload}}}
    patch:
      operation: MERGE
      value:
        metadata: {filter_metadata: {extauthz: {scope: upload}}}
