#!/bin/sh
# Runs the Check suite of the two elements, if it was built.
[ -x ./elements ] || { echo "needs GStreamer and Check" && exit 77; }
GPURING_DIR=$(mktemp -d)
export GPURING_DIR
trap 'rm -rf "$GPURING_DIR"' EXIT
(. "$(dirname "$0")/preload.sh" && exec ./elements)
