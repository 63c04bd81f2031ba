#!/bin/sh
# The device tests again, with PyTorch, CuPy and JAX. Skips where there is no GPU.
exec "$(dirname "$0")/run.sh" -m 'device or gpu' --real-gpu "$@"
