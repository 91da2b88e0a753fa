# Verifies tokens. No token is an anonymous caller, and a bad one is a 401.
# Leave this file out if the proxy has a RequestAuthentication already.
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata:
  name: extauthz
  namespace: default  # CHANGE
spec:
  selector:
    matchLabels: {app: web}  # CHANGE
  jwtRules:
  - issuer: https://issuer.example.com                         # CHANGE
    audiences: [api]                                           # CHANGE
    jwksUri: https://issuer.example.com/.well-known/jwks.json  # CHANGE
    forwardOriginalToken: true
    # Envoy matches the scheme to the letter, and would take the others as anonymous.
    fromHeaders:
    - {name: authorization, prefix: "Bearer "}
    - {name: authorization, prefix: "bearer "}
    - {name: authorization, prefix: "BEARER "}
    fromParams: [access_token]
