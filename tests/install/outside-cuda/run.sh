#!/bin/sh
# Runs both ends of the program in the current directory. It exits with 77 if there is no GPU.
timeout 60 ./samples send &
output=$(timeout 60 ./samples receive)
received=$?
wait $! && [ $received = 0 ] || exit

# 200 images of 640 x 480 x 3 bytes, and 900 boxes of 16.
echo "$output"
[ "$output" = "200 frames, $((200 * 640 * 480 * 3 + 900 * 16)) bytes, 0 wrong" ]
