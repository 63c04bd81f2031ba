#!/bin/sh
# Runs the Check suite of the two elements, if it was built.
[ -x ./elements ] || { echo "1..0 # SKIP needs GStreamer and Check" && exit 77; }
GPURING_DIR=$(mktemp -d)
export GPURING_DIR
trap 'rm -rf "$GPURING_DIR"' EXIT

# Allocators' caches would look like a growing heap.
export G_SLICE=always-malloc GLIBC_TUNABLES=glibc.malloc.tcache_count=0
(. "$(dirname "$0")/preload.sh" && exec ./elements)
