# shellcheck shell=sh
# A plugin built with AddressSanitizer loads only into a process that started with its runtime.
LD_PRELOAD=$(ldd "$GST_PLUGIN_PATH/libgstgpuring.so" | awk '/libasan/ { print $3 }')
export LD_PRELOAD
# GLib and Python leak by design. test-states.c watches the heap instead.
export ASAN_OPTIONS=detect_leaks=0
