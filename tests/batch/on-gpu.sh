#!/bin/sh
# The real kernel. Skips where there is no GPU.
exec "$(dirname "$0")/run.sh" -m device --real-gpu
