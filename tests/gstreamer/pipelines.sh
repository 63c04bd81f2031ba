#!/bin/sh
# Runs the gst-launch-1.0 tests, if their tools are here.
here=$(dirname "$0")
if ! [ -f "$GST_PLUGIN_PATH/libgstgpuring.so" ] || ! command -v gst-launch-1.0 ||
    ! "$PYTHON" -m pytest --version 2>&1 | grep '^pytest'; then
    echo "1..0 # SKIP needs the plugin, gst-launch-1.0 and pytest"
    exit 77
fi
. "$here/preload.sh"
exec "$PYTHON" -B -m pytest "$here/test_pipelines.py" "$@"
