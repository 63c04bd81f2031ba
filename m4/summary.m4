dnl The last words of configure: what this build leaves out. `gpuring doctor` has the same list.
AC_DEFUN([GPURING_SUMMARY], [
gpuring_left_out=
gpuring_part() {
    AS_CASE([$[]1], [1|yes], [], [gpuring_left_out="$gpuring_left_out
  $[]2: $[]3"])
}
gpuring_part "$have_ffmpeg" "cameras, video files and clips" "libavformat-dev libavdevice-dev libswscale-dev"
gpuring_part "$have_vulkan" "decoding through Vulkan" "FFmpeg 7.1 and libvulkan-dev 1.3.277, or later ones"
gpuring_part "$have_serve" "serve" "libmicrohttpd-dev libturbojpeg0-dev"
gpuring_part "$have_bridge" "export and import" "libssl-dev"
gpuring_part "$have_ucx" "--ucx of export and import" "libucx-dev"
gpuring_part "$have_isal" "record and replay" "libisal-dev"
gpuring_part "$have_zstd" "recordings with zstd" "libzstd-dev"
gpuring_part "$have_lz4" "recordings with LZ4" "liblz4-dev"
gpuring_part "$have_sqlite" "ROS 2 bags in SQLite" "libsqlite3-dev"
gpuring_part "$have_yaml" "checking a bag's metadata.yaml" "libyaml-dev"
gpuring_part "$have_gstreamer" "the GStreamer plugin" "libgstreamer-plugins-base1.0-dev"
gpuring_part "$have_gst_cuda" "CUDA memory in the plugin" "GStreamer 1.24 or later, and cuda.h"
AS_IF([test -z "$gpuring_left_out"], [AC_MSG_NOTICE([every part of gpuring will be built])],
    [AC_MSG_NOTICE([these parts are left out. Each needs what follows it, by Debian's names:$gpuring_left_out])])
])
