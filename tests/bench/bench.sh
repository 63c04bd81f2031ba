#!/bin/sh
test "$PYTHON" != : && "$PYTHON" -c 'import pytest' || exit 77
exec "$PYTHON" -B -m pytest -p no:cacheprovider -q -rs "$(dirname "$0")/test_bench.py"
