# A Dask cluster on one machine. No port is published. See docs/deploy.md.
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

services:
  scheduler:
    <<: *node
    command: dask scheduler --port 8786 --no-dashboard --dashboard-address 127.0.0.1:8787

  worker:
    <<: *node
    command: >-
      dask worker tcp://scheduler:8786 --nthreads 1 --no-dashboard --dashboard-address 127.0.0.1:0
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
    environment:
      DASK_SCHEDULER_ADDRESS: tcp://scheduler:8786
    profiles: [command]

networks:
  default:
    internal: true  # remove this to reach S3
