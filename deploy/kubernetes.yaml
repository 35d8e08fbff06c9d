# Two workers that share one model. Kafka holds all of their state, so they need no lasting volume.
# Edit the settings here and the image name below.
apiVersion: v1
kind: ConfigMap
metadata:
  name: stream-nb
data:
  service.toml: |
    bootstrap_servers = "kafka:9092"
    name = "classifier"
    input = "events"
    output = "predictions"
    log_format = "json"
    metrics_address = "0.0.0.0:9464"
    # Reach it with: kubectl port-forward deployment/stream-nb 8464
    dashboard_address = "127.0.0.1:8464"

    # With a Secret named stream-nb that has the key `password`:
    # [kafka]
    # "security.protocol" = "SASL_SSL"
    # "sasl.mechanism" = "SCRAM-SHA-512"
    # "sasl.username" = "stream-nb"
    # "sasl.password" = "${file:/etc/stream-nb-secrets/password}"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stream-nb
spec:
  replicas: 2  # more than the input has partitions would stand idle
  selector:
    matchLabels: {app.kubernetes.io/name: stream-nb}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: stream-nb}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 90  # to finish the batch and write a snapshot
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: stream-nb:0.1.0
          command: [stream-nb, run, /etc/stream-nb/service.toml]
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            # Room for the default max_memory of 256 MB, a snapshot's copies of it, and Kafka's buffers.
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/stream-nb, readOnly: true}
            - {name: secrets, mountPath: /etc/stream-nb-secrets, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: settings
          configMap: {name: stream-nb}
        - name: secrets
          secret: {secretName: stream-nb, optional: true}
        - name: scratch
          emptyDir: {}
---
# Headless, so that Prometheus finds and scrapes each worker.
apiVersion: v1
kind: Service
metadata:
  name: stream-nb
  labels: {app.kubernetes.io/name: stream-nb}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: stream-nb}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
