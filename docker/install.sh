#!/usr/bin/env bash
# Installs an image's programs into a new environment: install.sh serve|serve-cuda|train DIRECTORY
set -euo pipefail
image=$1 directory=$2 source=$(dirname "$(realpath "$0")")/..
install() { "$directory/bin/pip" install --quiet --no-cache-dir -c "$source/docker/pins.txt" "$@"; }

"python$(< "$source/.python-version")" -m venv "$directory"
case $image in
    train) install "$source[postgresql,train]" ;;
    serve) install "$source[postgresql]" ;;
    serve-cuda)
        install "$source[postgresql]"
        "$directory/bin/pip" uninstall --quiet --yes onnxruntime # the two wheels overwrite each other
        install 'onnxruntime-gpu[cuda,cudnn]'
        ;;
    *) echo "no image is named $image" >&2 && exit 2 ;;
esac
