#!/bin/sh
# Runs pytest, with these arguments, on the C library's converter.
if ! "$PYTHON" -c 'import numpy, pytest'; then
    echo "1..0 # SKIP needs pytest and NumPy"
    exit 77
fi
here=$(dirname "$0")
libraries=$GPURING_BUILD/src/lib/.libs

# AddressSanitizer must come first in a process, and the interpreter frees little at exit.
asan=$(ldd "$libraries/libgpuring.so.0" 2>/dev/null | awk '/libasan/ { print $3 }')
if [ -n "$asan" ]; then
    export LD_PRELOAD="$asan" ASAN_OPTIONS="${ASAN_OPTIONS:+$ASAN_OPTIONS:}detect_leaks=0"
fi

export LD_LIBRARY_PATH="$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export PYTHONPATH="$here/../python" # for driver.py
export CUDA_DEVICE_MAX_CONNECTIONS=32 # so that a stream that is held back holds up no other
exec "$PYTHON" -B -m pytest "$here" "$@"
