# A standing cluster for the Dask operator. Set `image` to your own. See docs/deploy.md.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: jointembed
spec:
  worker:
    replicas: 4
    spec:
      <<: &pod
        automountServiceAccountToken: false
        securityContext:
          runAsNonRoot: true
          fsGroup: 1000
          seccompProfile: {type: RuntimeDefault}
        volumes:
          - name: work
            persistentVolumeClaim: {claimName: jointembed-work}
          - name: tls
            secret: {secretName: jointembed-tls}
      containers:
        - <<: &container
            image: registry.example.org/jointembed:0.1.0
            securityContext:
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}
            volumeMounts:
              - {name: work, mountPath: /work}
              - {name: tls, mountPath: /tls, readOnly: true}
            env:  # the operator would give a tcp:// address
              - {name: DASK_SCHEDULER_ADDRESS, value: "tls://jointembed-scheduler:8786"}
            envFrom:
              - configMapRef: {name: jointembed-dask}
              - secretRef: {name: jointembed-s3, optional: true}
          name: worker
          # The operator sets DASK_WORKER_NAME.
          args: [dask, worker, --name=$(DASK_WORKER_NAME), --nthreads=1, --memory-limit=4GiB]
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
  scheduler:
    spec:
      <<: *pod
      containers:
        - <<: *container
          name: scheduler
          args: [dask, scheduler, --no-dashboard]
          ports:
            - {name: tcp-comm, containerPort: 8786}
            - {name: http-dashboard, containerPort: 8787}
          readinessProbe:
            httpGet: {path: /health, port: http-dashboard}
          resources:
            requests: {cpu: "1", memory: 2Gi}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: jointembed
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard}
