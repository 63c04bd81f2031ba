#!/bin/sh
"$PYTHON" -m pytest --version 2>&1 | grep '^pytest' || { echo "needs pytest" && exit 77; }
exec "$PYTHON" -B -m pytest -q -rs -p no:cacheprovider "$(dirname "$0")" "$@"
