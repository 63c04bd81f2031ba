#!/bin/sh
# Short, seeded runs on the host and on the test driver, and controls that must fail.
set -u
. "$(dirname "$0")/../../tests/tap.sh"
GPURING_DIR=$(mktemp -d) || exit 99
export GPURING_DIR
trap 'rm -rf "$GPURING_DIR"' EXIT

# expect STATUS PATTERN COMMAND...: a line of the output matches PATTERN, and no file is left.
expect() {
    want=$1 pattern=$2
    shift 2
    output=$("$@" 2>&1)
    status=$?
    printf '$ %s\n%s\n' "$*" "$output"
    if [ "$status" = "$want" ] && printf '%s\n' "$output" | grep -Eq "$pattern" &&
        [ -z "$(ls -A "$GPURING_DIR")" ]; then
        pass "$*"
    else
        echo "^ wanted status $want and /$pattern/, and got status $status"
        fail "$*"
    fi
}

host() {
    ./gpuring-stress --memory host --seed 1 "$@"
}

test_driver() {
    LD_LIBRARY_PATH="$PWD/../../tests/fake-cuda/.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" \
        ./gpuring-stress --memory device --seed 2 "$@"
}

# with NAME=VALUE COMMAND...
with() (
    export "${1?}"
    shift
    "$@"
)

some='[1-9][0-9]*'
expect 0 "^changes +$some failed .* $some kills .* $some replacements, $some moves" \
    host --kills 200 --trials 0
expect 0 "^growth +$some growths, .* $some parts" host --kills 100 --trials 1
expect 0 '^faults +60 kills .* [1-9][0-9]* with kernels' test_driver --kills 60 --trials 1 --jobs 2
expect 0 '^faults +60 kills' with TEST_DRIVER_LINGER_MS=15 test_driver --kills 60 --trials 1
expect 0 "^driving +30 kills, $some runs" test_driver --kills 0 --trials 0 --drive-kills 30

for run in host test_driver; do
    expect 1 'FAULT.*torn' $run --trials 0 --defect torn
done
expect 1 'FAULT.*duplicate' host --trials 0 --defect duplicate
expect 1 'FAULT.*(missed|miscount)' host --trials 0 --defect missed
expect 1 'FAULT.*leak' host --trials 0 --defect leak
expect 1 'FAULT.*leak: .* outgrown' host --trials 0 --defect hoard --timeout 4
expect 1 'FAULT.*: ending' host --trials 0 --defect ending
expect 1 'FAULT.*missed: team' host --trials 0 --defect durable
expect 1 'FAULT.*miscount: a follower' host --trials 0 --defect follow
expect 1 'FAULT.*hang' host --trials 0 --defect hang --timeout 1

expect 3 'refusing to run under MPS' with TEST_DRIVER_MPS=1 test_driver
expect 3 'no usable GPU' with TEST_DRIVER_GPUS=0 test_driver
expect 2 'whole number from 0' host --kills -1
expect 2 'auto, device or host' host --memory gpu
expect 2 'torn, duplicate' host --defect none
expect 0 '^gpuring-stress [0-9]' host --version

finish
