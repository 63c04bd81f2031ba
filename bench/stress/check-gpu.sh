#!/bin/sh
# A short run on a real GPU. It is skipped under MPS, where killing a client can harm the others.
. "$(dirname "$0")/../../tests/tap.sh"

output=$(./gpuring-stress --memory device --seed 1 --kills 20 --trials 1 2>&1)
status=$?
echo "$output"
case $status:$output in
0:*) pass stress ;;
3:*MPS*) skip stress "needs a GPU without MPS" ;;
3:*) no_gpu stress ;;
*) fail stress ;;
esac
finish
