#!/bin/sh
# Runs the tests of gpuring.hpp on the backend that a name such as wrappers.driver.test stands for.
name=$(basename "$1" .test)
backend=${name#*.}

[ -x wrappers ] || { echo "1..0 # SKIP needs Check and a C++17 compiler" && exit 77; }
if [ "$backend" = driver ]; then
    LD_LIBRARY_PATH=$PWD/../fake-cuda/.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    export LD_LIBRARY_PATH
fi
exec ./wrappers "$backend"
