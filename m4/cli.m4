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
AC_CONFIG_FILES([src/media/Makefile src/toolkit/Makefile src/cli/Makefile])
AC_CONFIG_FILES([tests/media/Makefile tests/cli/Makefile])
])
