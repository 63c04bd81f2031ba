# shellcheck shell=sh
# Results in TAP, for suites that are shell scripts. Each suite ends with `finish`, and its status.
tap_count=0 tap_passed=0 tap_failed=0

# pass NAME
pass() {
    tap_count=$((tap_count + 1)) tap_passed=$((tap_passed + 1))
    echo "ok $tap_count - $1"
}

# fail NAME
fail() {
    tap_count=$((tap_count + 1)) tap_failed=$((tap_failed + 1))
    echo "not ok $tap_count - $1"
}

# skip NAME REASON
skip() {
    tap_count=$((tap_count + 1))
    echo "ok $tap_count - $1 # SKIP $2"
}

# no_gpu NAME
no_gpu() {
    if [ "${GPURING_REQUIRE_GPU-}" = 1 ]; then
        fail "$1: there is no GPU, and GPURING_REQUIRE_GPU is set"
    else
        skip "$1" "needs a GPU"
    fi
}

finish() {
    echo "1..$tap_count"
    [ $tap_failed = 0 ] || return 1
    [ $tap_passed != 0 ] || return 77
}
