#!/bin/sh
# Tests export and import in the build tree $BUILD. Arguments go to pytest, in place of this folder.
"$PYTHON" -m pytest --version 2>&1 | grep -q '^pytest' || { echo "1..0 # SKIP needs pytest" && exit 77; }
[ -x "$BUILD/src/bridge/gpuring-bridge" ] || { echo "1..0 # SKIP needs OpenSSL" && exit 77; }

# The programs themselves, where libtool has put slow scripts in front of them.
unwrapped() {
    if [ -x "$BUILD/$1/.libs/$2" ]; then echo "$BUILD/$1/.libs/$2"; else echo "$BUILD/$1/$2"; fi
}

[ $# -gt 0 ] || set -- "$(dirname "$0")"
GPURING_TOOL=$(unwrapped src/cli gpuring) \
GPURING_STREAMS=$(unwrapped tests/recording streams) \
GPURING_NUMBERS=$(unwrapped tests/bridge numbers) \
GPURING_FUZZ_WIRE=$BUILD/tests/bridge/fuzz-wire \
GPURING_TEST_DRIVER=$BUILD/tests/fake-cuda/.libs \
LD_LIBRARY_PATH=$BUILD/src/lib/.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    exec "$PYTHON" -B -m pytest "$@"
