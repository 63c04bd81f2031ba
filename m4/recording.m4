dnl Recordings. Without one of these libraries, record and replay say what they lack.
AC_DEFUN([GPURING_RECORDING], [
AC_ARG_WITH([isal], [AS_HELP_STRING([--without-isal], [do without gpuring record and replay])])
AC_ARG_WITH([compression],
    [AS_HELP_STRING([--without-compression], [leave zstd and LZ4 out of record and replay])])
AC_ARG_WITH([sqlite], [AS_HELP_STRING([--without-sqlite], [leave ROS 2 bags in SQLite out of replay])])
AC_ARG_WITH([yaml], [AS_HELP_STRING([--without-yaml], [do not check a bag against its metadata.yaml])])
have_isal=0 have_zstd=0 have_lz4=0 have_sqlite=0 have_yaml=0
AS_IF([test "x$with_yaml" != xno], [PKG_CHECK_MODULES([YAML], [yaml-0.1], [have_yaml=1], [:])])
AS_IF([test "x$with_yaml,$have_yaml" = xyes,0], [AC_MSG_ERROR([--with-yaml needs libyaml])])
AC_DEFINE_UNQUOTED([HAVE_YAML], [$have_yaml], [1 if libyaml is linked, or else 0.])
AS_IF([test "x$with_sqlite" != xno],
    [PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.31], [have_sqlite=1], [:])])
AS_IF([test "x$with_sqlite,$have_sqlite" = xyes,0], [AC_MSG_ERROR([--with-sqlite needs libsqlite3])])
AM_CONDITIONAL([HAVE_SQLITE], [test "$have_sqlite" = 1])
AS_IF([test "x$with_isal" != xno], [PKG_CHECK_MODULES([ISAL], [libisal], [have_isal=1], [:])])
AS_IF([test "x$with_compression" != xno], [
    PKG_CHECK_MODULES([ZSTD], [libzstd >= 1.4.0], [have_zstd=1], [:])
    PKG_CHECK_MODULES([LZ4], [liblz4], [have_lz4=1], [:])])
AS_IF([test "x$with_isal,$have_isal" = xyes,0], [AC_MSG_ERROR([--with-isal needs libisal])])
AS_IF([test "x$with_compression" = xyes && test "$have_zstd$have_lz4" != 11],
    [AC_MSG_ERROR([--with-compression needs libzstd and liblz4])])
AC_DEFINE_UNQUOTED([HAVE_SQLITE], [$have_sqlite], [1 if SQLite is linked, or else 0.])
AC_DEFINE_UNQUOTED([HAVE_ISAL], [$have_isal], [1 if ISA-L is linked, or else 0.])
AC_DEFINE_UNQUOTED([HAVE_ZSTD], [$have_zstd], [1 if libzstd is linked, or else 0.])
AC_DEFINE_UNQUOTED([HAVE_LZ4], [$have_lz4], [1 if liblz4 is linked, or else 0.])
AC_CONFIG_FILES([src/carry/Makefile src/recording/Makefile tests/recording/Makefile])
])
