dnl The gpuring tool and its media code. Only a loadable module links FFmpeg, 4.4 or later.
AC_DEFUN([GPURING_CLI], [
AC_ARG_WITH([ffmpeg],
    [AS_HELP_STRING([--without-ffmpeg], [limit the tool to Y4M and raw frames])],
    [], [with_ffmpeg=check])
have_ffmpeg=0
AS_IF([test "x$with_ffmpeg" != xno],
    [PKG_CHECK_MODULES([FFMPEG], [libavformat >= 58.76 libavcodec libavutil libswscale],
        [have_ffmpeg=1],
        [AS_IF([test "x$with_ffmpeg" = xyes], [AC_MSG_ERROR([$FFMPEG_PKG_ERRORS])])])])
AS_IF([test "$have_ffmpeg" = 1 && test "x$enable_shared" = xno], [
    AS_IF([test "x$with_ffmpeg" = xyes], [AC_MSG_ERROR([FFmpeg's module needs --enable-shared])])
    AC_MSG_WARN([FFmpeg's module needs --enable-shared, so the tool will read only Y4M and raw frames])
    have_ffmpeg=0])
AC_DEFINE_UNQUOTED([HAVE_FFMPEG], [$have_ffmpeg], [1 if the FFmpeg module is built, or else 0.])
AM_CONDITIONAL([HAVE_FFMPEG], [test "$have_ffmpeg" = 1])
dnl Only the headers: the loader is found at run time.
AC_ARG_WITH([vulkan], [AS_HELP_STRING([--without-vulkan], [decode on the GPU only through CUDA])],
    [], [with_vulkan=check])
have_vulkan=no
AS_IF([test "$have_ffmpeg" = 1 && test "x$with_vulkan" != xno], [
    saved_cppflags=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $FFMPEG_CFLAGS"
    AC_MSG_CHECKING([for FFmpeg 7.1 with the headers of Vulkan Video])
    AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <libavutil/hwcontext_vulkan.h>]],
        [[AVVulkanDeviceQueueFamily family = {.video_caps = VK_VIDEO_CODEC_OPERATION_DECODE_AV1_BIT_KHR};
          return family.num;]])], [have_vulkan=yes])
    AC_MSG_RESULT([$have_vulkan])
    CPPFLAGS=$saved_cppflags])
AS_IF([test "x$with_vulkan$have_vulkan" = xyesno],
    [AC_MSG_ERROR([--with-vulkan needs FFmpeg 7.1 and libvulkan-dev 1.3.277, or later ones])])
AM_CONDITIONAL([HAVE_VULKAN], [test "$have_vulkan" = yes])
AC_CONFIG_FILES([src/media/Makefile src/toolkit/Makefile src/cli/Makefile])
AC_CONFIG_FILES([tests/media/Makefile tests/cli/Makefile])
])
