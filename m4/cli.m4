dnl The gpuring tool. It takes only headers from FFmpeg, and loads the libraries when it runs.
AC_DEFUN([GPURING_CLI], [
AC_ARG_WITH([ffmpeg],
    [AS_HELP_STRING([--without-ffmpeg], [limit the tool to Y4M and raw frames])],
    [], [with_ffmpeg=check])
have_ffmpeg=no
AS_IF([test "x$with_ffmpeg" != xno],
    [PKG_CHECK_MODULES([FFMPEG], [libavformat >= 59 libavcodec libavdevice libavutil libswscale],
        [have_ffmpeg=yes],
        [AS_IF([test "x$with_ffmpeg" = xyes], [AC_MSG_ERROR([$FFMPEG_PKG_ERRORS])])])])
AM_CONDITIONAL([HAVE_FFMPEG], [test "$have_ffmpeg" = yes])
AC_CONFIG_FILES([src/cli/Makefile tests/cli/Makefile])
])
