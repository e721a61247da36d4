#!/bin/sh
# Writes the TLS key that a cluster's scheduler, workers and clients share. See docs/deploy.md.
#   deploy/make-key.sh [FOLDER]
set -eu
folder=${1:-$(dirname "$0")/tls}

umask 077  # whoever can read the key can run code on the cluster
mkdir -p "$folder"
# It is self-signed, so the certificate is also its own authority. Dask checks no host name.
openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=jointembed \
    -keyout "$folder/tls.key" -out "$folder/tls.crt"
