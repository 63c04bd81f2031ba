dnl Recordings. libzstd and liblz4 are loaded on first use, so only their headers matter here.
AC_DEFUN([GPURING_RECORDING], [
AC_ARG_WITH([compression],
    [AS_HELP_STRING([--without-compression], [leave zstd and LZ4 out of record and replay])],
    [], [with_compression=check])
have_zstd=0 have_lz4=0
AS_IF([test "x$with_compression" != xno], [
    PKG_CHECK_MODULES([ZSTD], [libzstd >= 1.4.0], [have_zstd=1], [:])
    PKG_CHECK_MODULES([LZ4], [liblz4], [have_lz4=1], [:])])
AS_IF([test "x$with_compression" = xyes && test "$have_zstd$have_lz4" != 11],
    [AC_MSG_ERROR([--with-compression needs libzstd and liblz4])])
AC_DEFINE_UNQUOTED([HAVE_ZSTD], [$have_zstd], [1 if libzstd's header is there, or else 0.])
AC_DEFINE_UNQUOTED([HAVE_LZ4], [$have_lz4], [1 if liblz4's header is there, or else 0.])
AC_CONFIG_FILES([src/carry/Makefile src/recording/Makefile tests/recording/Makefile])
])
