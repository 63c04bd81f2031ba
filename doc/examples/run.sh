#!/usr/bin/env bash
# Runs examples 1 to 4 from the directory that holds their programs, each as separate processes.
set -u

GPURING_DIR=$(mktemp -d)
export GPURING_DIR
trap 'rm -rf "$GPURING_DIR"' EXIT
passed=0 failed=0 skipped=0

# Runs its commands at once, and gives the first bad exit status. 77 means "cannot run here".
together() (
    trap 'jobs -pr | xargs -r kill 2>/dev/null; wait' EXIT
    for command; do
        [[ -x ${command%% *} ]] || { echo "${command%% *} was not built" && exit 77; }
    done
    for command; do
        read -ra words <<<"$command"
        timeout --foreground 120 "${words[@]}" &
    done
    for _; do
        wait -n || exit
    done
)

example() {
    echo "== $1"
    together "${@:2}"
    case $? in
    0) ((++passed)) ;;
    77) ((++skipped)) ;;
    *) ((++failed)) && echo "FAILED: $1" ;;
    esac
}

example "1. Plain C, host memory" "./producer host" ./consumer
if [[ -e /dev/nvidiactl ]]; then
    example "1. Plain C, GPU memory" ./producer ./consumer
else
    ((++skipped))
fi
example "2. Resizing with a kernel" ./image-writer ./image-resizer
example "3. Point cloud" ./cloud-reader "./cloud-stage shift" "./cloud-stage rotate" ./cloud-loader
example "4. OpenGL" ./image-writer "./gl-renderer render.ppm"

echo "$passed passed, $failed failed, $skipped skipped"
((failed == 0))
