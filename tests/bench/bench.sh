#!/bin/sh
"$PYTHON" -m pytest --version 2>&1 | grep -q '^pytest' || { echo "1..0 # SKIP needs pytest" && exit 77; }
exec "$PYTHON" -B -m pytest "$(dirname "$0")/test_bench.py" "$(dirname "$0")/test_decode.py"
