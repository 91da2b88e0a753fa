apiVersion: v1
kind: Service
metadata:
  name: extauthz
spec:
  selector: {app.kubernetes.io/name: extauthz}
  ports:
  # appProtocol makes proxies use HTTP/2, without which every check fails.
  - {name: grpc, port: 9191, targetPort: grpc, appProtocol: grpc}
---
# For a plain Envoy's STRICT_DNS cluster. The name gives each pod's address, so that Envoy spreads
# its checks, and can leave one replica for another.
apiVersion: v1
kind: Service
metadata:
  name: extauthz-headless
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: extauthz}
  ports:
  - {name: grpc, port: 9191, targetPort: grpc, appProtocol: grpc}
