#!/bin/sh
# Runs the test that a name such as readers.driver.test stands for: one topic on one backend.
name=$(basename "$1" .test)
topic=${name%.*}
backend=${name#*.}

if [ "$backend" = driver ]; then
    LD_LIBRARY_PATH=$PWD/../fake-cuda/.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    export LD_LIBRARY_PATH
fi
case $topic in
crashes | protocol) exec "./$topic" "$backend" ;;
*) exec ./conformance "$backend" "$topic" ;;
esac
