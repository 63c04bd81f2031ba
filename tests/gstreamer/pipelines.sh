#!/bin/sh
# Runs the gst-launch-1.0 tests, if their tools are here.
if ! [ -f "$GST_PLUGIN_PATH/libgstgpuring.so" ] || ! gst-launch-1.0 --version ||
    ! "$PYTHON" -m pytest --version | grep pytest; then
    echo "needs the plugin, gst-launch-1.0 and pytest"
    exit 77
fi
. "$(dirname "$0")/preload.sh"
export ASAN_OPTIONS=detect_leaks=0 # Python and gst-launch-1.0 free little at exit
exec "$PYTHON" -B -m pytest -q -rs -p no:cacheprovider "$(dirname "$0")/test_pipelines.py" "$@"
