# shellcheck shell=sh
# A plugin built with AddressSanitizer loads only into a process that started with its runtime.
LD_PRELOAD=$(ldd "$GST_PLUGIN_PATH/libgstgpuring.so" | awk '/libasan/ { print $3 }')
export LD_PRELOAD
