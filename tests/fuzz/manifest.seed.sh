#!/bin/sh
# usage: manifest.seed.sh FOLDER
# The manifests of the kept archives, and a verdict that names a container.
set -eu

for archive in tests/fixtures/*.trace.zip; do
    unzip -p "$archive" '*/manifest.json' >"$1/${archive##*/}.json"
done
echo '{"samples": 1, "containers": [{"pid": 7, "id": "0123456789abcdef"}]}' >"$1/verdict"
