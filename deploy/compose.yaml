# A Dask cluster on one machine. No port is published. Run make-key.sh first. See docs/deploy.md.
name: jointembed

x-node: &node
  image: jointembed
  pull_policy: never
  user: ${JOINTEMBED_USER:-1000:1000}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - ${JOINTEMBED_WORK:-../jobs}:/work
  secrets: [tls.crt, tls.key]
  environment:
    DASK_SCHEDULER_ADDRESS: tls://scheduler:8786
    DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
    DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /run/secrets/tls.crt
    DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /run/secrets/tls.crt
    DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY: /run/secrets/tls.key
    DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /run/secrets/tls.crt
    DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY: /run/secrets/tls.key
    DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /run/secrets/tls.crt
    DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY: /run/secrets/tls.key
    # A worker that pauses with nothing to spill never resumes. This way it is restarted.
    DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE: "False"
    # Work fails once there has been no worker for this long.
    DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT: 5 minutes

services:
  scheduler:
    <<: *node
    command: dask scheduler --port 8786 --no-dashboard --dashboard-address 127.0.0.1:8787

  worker:
    <<: *node
    command: >-
      dask worker --nthreads 1 --no-dashboard --dashboard-address 127.0.0.1:0
      --memory-limit ${JOINTEMBED_MEMORY:-4GiB}
    depends_on: [scheduler]
    restart: unless-stopped
    deploy:
      replicas: 2
      resources:
        limits:
          memory: ${JOINTEMBED_MEMORY:-4GiB}

  # Started only by `docker compose run`.
  jointembed:
    <<: *node
    entrypoint: [jointembed]
    profiles: [command]

secrets:
  tls.crt: {file: tls/tls.crt}
  tls.key: {file: tls/tls.key}

networks:
  default:
    internal: true  # remove this to reach S3
