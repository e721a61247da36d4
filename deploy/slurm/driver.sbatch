#!/bin/bash
# Runs `jointembed submit` as a Slurm job too, so that nothing stays on the login node:
#   sbatch deploy/slurm/driver.sbatch deploy/slurm/job.toml -o FOLDER
# Its time must cover the workers' wait in the queue as well as their work.
#SBATCH --job-name=jointembed-driver
#SBATCH --cpus-per-task=2
#SBATCH --mem=8G
#SBATCH --time=12:00:00

set -euo pipefail
umask 077  # the job's folder holds the cluster's TLS key while it runs

exec jointembed submit "$@"
