# Gives the named rules of an HTTPRoute their scopes. Other rules get the policy's default.
# Repeat each rule under the policy's routes, which catch /upload;x and /upload.json.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata: {name: extauthz-contact, namespace: default}
spec:
  targetRefs:
  - {group: gateway.networking.k8s.io, kind: HTTPRoute, name: web, sectionName: contact}  # CHANGE
  mergeType: StrategicMerge  # or this would replace the Gateway's policy, tokens and all
  extAuth:
    failOpen: true  # not inherited: the API server would fill in false
    grpc:
      backendRefs:
      - {name: extauthz, namespace: extauthz, port: 9191}
    contextExtensions:
    - {name: scope, type: Value, value: contact}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata: {name: extauthz-upload, namespace: default}
spec:
  targetRefs:
  - {group: gateway.networking.k8s.io, kind: HTTPRoute, name: web, sectionName: upload}  # CHANGE
  mergeType: StrategicMerge  # or this would replace the Gateway's policy, tokens and all
  extAuth:
    failOpen: true  # not inherited: the API server would fill in false
    grpc:
      backendRefs:
      - {name: extauthz, namespace: extauthz, port: 9191}
    contextExtensions:
    - {name: scope, type: Value, value: upload}
