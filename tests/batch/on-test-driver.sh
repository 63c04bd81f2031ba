#!/bin/sh
# The whole suite: host memory, and device memory on the test driver.
export LD_LIBRARY_PATH="$GPURING_BUILD/tests/fake-cuda/.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
exec "$(dirname "$0")/run.sh" "$@"
