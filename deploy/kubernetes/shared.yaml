# What cluster.yaml and job.yaml both need. See docs/deploy.md.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: jointembed-work
spec:
  accessModes: [ReadWriteMany]  # every worker reads and writes it
  resources:
    requests:
      storage: 100Gi
---
# Dask's configuration in every pod. The key is in the secret jointembed-tls.
apiVersion: v1
kind: ConfigMap
metadata:
  name: jointembed-dask
data:
  DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
  DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY: /tls/tls.key
  DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY: /tls/tls.key
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY: /tls/tls.key
  # A worker that pauses with nothing to spill never resumes. This way it is restarted.
  DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE: "False"
  # Work fails once there has been no worker for this long.
  DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT: 30 minutes
---
# TLS does not cover the scheduler's HTTP port, so only Dask's own pods and the operator may connect.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: jointembed
spec:
  podSelector: &dask
    matchExpressions:
      - {key: dask.org/cluster-name, operator: In, values: [jointembed, jointembed-job]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *dask
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: dask-operator
