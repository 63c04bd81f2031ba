#!/usr/bin/env bash
# Runs examples 1 to 4 from the directory that holds their programs, each as separate processes.
set -u
. "$(dirname "$0")/../../tests/tap.sh"

GPURING_DIR=$(mktemp -d)
export GPURING_DIR
trap 'rm -rf "$GPURING_DIR"' EXIT

# Runs its commands at once, and gives the first bad exit status. 77 means "no GPU".
together() (
    trap 'jobs -pr | xargs -r kill 2>/dev/null; wait' EXIT
    for command; do
        read -ra words <<<"$command"
        timeout --foreground 120 "${words[@]}" &
    done
    for _; do
        wait -n || exit
    done
)

example() {
    local command
    for command in "${@:2}"; do
        [[ -x ${command%% *} ]] || { skip "$1" "${command%% *} was not built" && return; }
    done
    together "${@:2}"
    case $?:$1 in
    0:*) pass "$1" ;;
    77:*OpenGL) skip "$1" "needs a GPU that EGL offers" ;;
    77:*) no_gpu "$1" ;;
    *) fail "$1" ;;
    esac
}

example "1. Plain C, host memory" "./producer host" ./consumer
if [[ -e /dev/nvidiactl ]]; then
    example "1. Plain C, GPU memory" ./producer ./consumer
else
    no_gpu "1. Plain C, GPU memory"
fi
example "2. Resizing with a kernel" ./image-writer ./image-resizer
example "2. Summing with a graph" ./image-writer ./image-graph
example "3. Point cloud" ./cloud-reader "./cloud-stage shift" "./cloud-stage rotate" ./cloud-loader
example "4. OpenGL" ./image-writer "./gl-renderer render.ppm"

finish
