apiVersion: apps/v1
kind: Deployment
metadata:
  name: extauthz
spec:
  # The autoscaler keeps two or more replicas. A number here would undo its work at every apply.
  selector:
    matchLabels: {app.kubernetes.io/name: extauthz}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: extauthz}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9192"}
    spec:
      enableServiceLinks: false  # their EXTAUTHZ_* variables would look like settings
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 15  # 5 s to drain, and at most 5 s to stop
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: extauthz}
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: extauthz}
      containers:
      - name: extauthz
        image: extauthz
        args:
        - serve
        - --policy=/etc/extauthz/policy/policy.yaml
        - --listen=:9191
        - --metrics-listen=:9192
        - --drain-delay=5s
        env:
        # Not optional: without a store, each replica would count for itself.
        - name: EXTAUTHZ_STORE
          valueFrom:
            secretKeyRef: {name: extauthz-redis, key: url}
        - {name: GOMEMLIMIT, value: 450MiB}  # below the memory limit
        ports:
        - {name: grpc, containerPort: 9191}
        - {name: metrics, containerPort: 9192}
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 2
          timeoutSeconds: 2  # a replica that is only busy must stay
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
        resources:
          requests: {cpu: 500m, memory: 256Mi}
          limits: {memory: 512Mi}  # none for CPU: a throttled replica delays every request
        securityContext:
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
        volumeMounts:
        # The whole directory: a subPath is never updated.
        - {name: policy, mountPath: /etc/extauthz/policy, readOnly: true}
      volumes:
      - name: policy
        configMap: {name: extauthz-policy}
