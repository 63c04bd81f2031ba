#!/bin/sh
# Tests all the products together, in the build tree $BUILD. Arguments go to pytest.
here=$(dirname "$0")
export PYTHONPATH="$BUILD/src/python/site"
"$PYTHON" -B -c 'import gpuring, numpy' ||
    { echo "1..0 # SKIP needs the Python package and NumPy" && exit 77; }
exec "$here/../bridge/run.sh" "$here" "$@"
