#!/bin/sh
# Installs the library from a `make dist` tarball in a temporary prefix, builds a CUDA project
# against it with CMake, and runs that and the README's pair on a GPU. It needs neither
# Autotools, Check nor a network.
#
#   tests/install/on-gpu.sh TARBALL
# shellcheck disable=SC2317 # functions are called through step()
set -u
[ -f "${1-}" ] || { echo "usage: $0 TARBALL" >&2 && exit 2; }
# shellcheck source=../tap.sh
. "$(dirname "$0")/../tap.sh"

tarball=$(realpath "$1") here=$(realpath "$(dirname "$0")")
work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
cd "$work" || exit
export GPURING_DIR="$work" PATH="$PATH:/usr/local/cuda/bin"

install_library() (
    mkdir source && cd source && tar -xf "$tarball" --strip-components 1 &&
        # configure refuses files from the future, as they are where the clock is behind.
        find . -exec touch -d 2000-01-01 {} + &&
        ./configure --prefix="$work/prefix" --disable-static --disable-dependency-tracking &&
        make -j "$(nproc)" -C src/lib install-libLTLIBRARIES install-pkgconfigDATA &&
        make -C src/cmake install && make install-includeHEADERS
)

build_project() {
    mv source/tests/install/outside-cuda project && mv source/README.md . && rm -r source &&
        cmake -S project -B build -DCMAKE_PREFIX_PATH="$work/prefix" && cmake --build build
}

uses_the_prefix() {
    env -u LD_LIBRARY_PATH ldd build/samples | grep -F "$work/prefix/lib/libgpuring.so"
}

run_project() (
    cd build && LD_LIBRARY_PATH="$work/prefix/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" ../project/run.sh
)

run_readme() {
    # GPU images often lack pkg-config. test_readme.py builds with the real one.
    if ! command -v pkg-config; then
        printf '#!/bin/sh\necho -Iprefix/include -Lprefix/lib -lgpuring\n' >pkg-config
        chmod +x pkg-config && PATH=$work:$PATH
    fi
    PKG_CONFIG_PATH="$work/prefix/lib/pkgconfig" \
        LD_LIBRARY_PATH="$work/prefix/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" \
        "${PYTHON:-python3}" -B "$here/readme_cuda.py" README.md
}

# step NAME COMMAND: each needs those before it.
step() {
    "$2" >log 2>&1
    case $2:$? in
    *:0) pass "$1" && return ;;
    run_project:77) no_gpu "$1" ;;
    *) fail "$1" ;;
    esac
    tail -n 40 log | sed 's/^/# /'
    return 1
}

step "the tarball installs" install_library &&
    step "a CMake project with a CUDA kernel builds against it" build_project &&
    step "the program finds the installed library" uses_the_prefix &&
    step "two processes exchange exact bytes on the GPU" run_project && sed 's/^/# /' log &&
    step "the README's CUDA programs print what it says" run_readme
finish
