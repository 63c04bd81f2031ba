#!/bin/sh
# Compares our declarations of the driver API, and the test driver's, with cuda.h.
set -eu
: "${CC:?}" "${top_srcdir:?}"
include=${CUDA_HOME:-/usr/local/cuda}/include

compile() {
    $CC -std=c11 -D_GNU_SOURCE -fsyntax-only -isystem "$include" -I"$top_srcdir/include" "$@"
}

if ! printf '#include <cuda.h>\n#if CUDA_VERSION < 13000\n#error\n#endif\n' | compile -xc -; then
    echo "1..0 # SKIP needs cuda.h of CUDA 13 or later; set CUDA_HOME"
    exit 77
fi
here=$top_srcdir/tests/fake-cuda
compile "$here/against-cuda-h.c"
for file in calls context copy graph kernel memory order ranges stream; do
    compile -DWITH_CUDA_H -I"$top_srcdir/bench/kit" "$here/$file.c"
done
