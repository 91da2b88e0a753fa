# Not a Kubernetes object: add this to Istio's meshConfig before applying the overlay.
extensionProviders:
- name: extauthz
  envoyExtAuthzGrpc:
    service: extauthz.extauthz.svc.cluster.local
    port: 9191
    timeout: 600s  # a flood could outlast a short one; destination-rule.yaml finds a frozen replica
    failOpen: true
