# One image for the scheduler, the workers and the command. From the root of the checkout:
#   docker build -f deploy/Dockerfile -t jointembed .
FROM python:3.11-slim

# The link-prediction method sgd needs `--build-arg EXTRAS=s3,torch`, which adds several GB.
ARG EXTRAS=s3
RUN --mount=type=bind,target=/source pip install --no-cache-dir "/source[${EXTRAS}]"

# These caches must be writable by whichever user the container is told to run as.
ENV MPLCONFIGDIR=/tmp/matplotlib NUMBA_CACHE_DIR=/tmp/numba DASK_TEMPORARY_DIRECTORY=/tmp
# Dask's own setting halves the speed at which workers stream blocks: see docs/cluster.md.
ENV MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=268435456
RUN useradd --uid 1000 --user-group jointembed && install -d -o jointembed -g jointembed /work
USER 1000:1000
WORKDIR /work
CMD ["jointembed", "--help"]
