# Limits by Istio's CUSTOM action. Register provider.yaml first: see docs/istio.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
- ../base
- authorization-policy.yaml
- destination-rule.yaml
- network-policy.yaml

components:
- ../redis  # remove this to use a Redis of your own

configMapGenerator:
- name: extauthz-policy
  namespace: extauthz
  behavior: replace
  files: [policy.yaml]
