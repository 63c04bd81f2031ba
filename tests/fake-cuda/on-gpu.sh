#!/bin/sh
# Skips where there is no GPU.
exec ./test-driver
