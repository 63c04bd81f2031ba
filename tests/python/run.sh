#!/bin/sh
# Runs pytest, with these arguments, on the package that `make check` put together.
site=$GPURING_BUILD/src/python/site
if [ ! -f "$site/gpuring/_native.so" ] || ! "$PYTHON" -c 'import numpy, pytest, hypothesis'; then
    echo "1..0 # SKIP needs Python 3.10 with its headers, pytest, NumPy and Hypothesis"
    exit 77
fi

# AddressSanitizer must come first in a process, and the interpreter frees little at exit.
# Python's own allocator would hide the use of a freed object.
asan=$(ldd "$site/gpuring/_native.so" | awk '/libasan/ { print $3 }')
if [ -n "$asan" ]; then
    export PYTHONMALLOC=malloc
    export LD_PRELOAD="$asan" ASAN_OPTIONS="${ASAN_OPTIONS:+$ASAN_OPTIONS:}detect_leaks=0"
fi

export PYTHONPATH="$site" PYTHONDONTWRITEBYTECODE=1
exec "$PYTHON" -m pytest "$(dirname "$0")" "$@"
