#!/bin/sh
# A short run on a real GPU. It is skipped where there is none, and under MPS.
./gpuring-stress --memory device --seed 1 --kills 20 --trials 1
status=$?
[ $status = 3 ] && exit 77
exit $status
