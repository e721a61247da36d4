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
# Whoever reaches a Dask port can run code there, so only Dask's own pods and the operator may.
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
