#!/bin/sh
# Tests the tool in the build tree $BUILD. Arguments go to pytest.
#
# To test another binary, run pytest here with GPURING_TOOL, GPURING_PEER and GPURING_STEP set.
"$PYTHON" -m pytest --version 2>&1 | grep -q '^pytest' || { echo "1..0 # SKIP needs pytest" && exit 77; }

# The programs themselves, where libtool has put slow scripts in front of them.
unwrapped() {
    if [ -x "$BUILD/$1/.libs/$2" ]; then echo "$BUILD/$1/.libs/$2"; else echo "$BUILD/$1/$2"; fi
}

GPURING_TOOL=$(unwrapped src/cli gpuring) \
GPURING_PEER=$(unwrapped tests/cli peer) \
GPURING_STEP=$(unwrapped tests/cli step) \
GPURING_TEST_DRIVER=$BUILD/tests/fake-cuda/.libs \
LD_LIBRARY_PATH=$BUILD/src/lib/.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    exec "$PYTHON" -B -m pytest "$(dirname "$0")" "$@"
