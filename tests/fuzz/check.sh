#!/bin/sh
# A short, seeded run of each target. For a long one, run ./fuzz-NAME itself.
set -u
. "$(dirname "$0")/../tap.sh"
if [ ! -x fuzz-y4m ]; then
    echo "1..0 # SKIP needs clang with libFuzzer"
    exit 77
fi
GPURING_DIR=$(mktemp -d) || exit 99
export GPURING_DIR
trap 'rm -rf "$GPURING_DIR"' EXIT

# fuzz NAME RUNS [ARGUMENT...]: comparisons are not traced, since they see random addresses.
fuzz() {
    name=$1 runs=$2
    shift 2
    if "./fuzz-$name" -seed=1 -runs="$runs" -max_len=512 -len_control=0 -timeout=20 -verbosity=0 \
        -use_cmp=0 -print_funcs=0 -print_final_stats=1 "$@"; then
        pass "$name"
    else
        fail "$name"
    fi
}

y4m=$GPURING_DIR/y4m handshake=$GPURING_DIR/handshake
mkdir "$y4m" "$handshake"
printf 'YUV4MPEG2 W3 H1 F25:1 Ip A1:1 C420jpeg\nFRAME\n1234567FRAME Ip\n123' >"$y4m/color"
printf 'YUV4MPEG2 Cmono W1 H1\nFRAME\n1YUV4MPEG2 W1 H1 C444p10\nFRAME\n123456' >"$y4m/joined"
printf '\5\2\4\0\2\0\6' >"$handshake/hello-from-id-0-with-a-pidfd-then-hang-up"

fuzz y4m 100000 -dict="${srcdir:-.}/y4m.dict" "$y4m"
fuzz handshake 5000 "$handshake"
fuzz control 20000

finish
