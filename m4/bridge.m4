dnl The program behind `gpuring export` and `gpuring import`, which is built if it can be.
AC_DEFUN([GPURING_BRIDGE], [
AC_ARG_WITH([bridge], [AS_HELP_STRING([--without-bridge], [leave out gpuring export and import])])
AC_ARG_WITH([ucx], [AS_HELP_STRING([--without-ucx], [leave --ucx out of gpuring export and import])])
have_bridge=no have_ucx=no
AS_IF([test "x$with_bridge" != xno],
      [PKG_CHECK_MODULES([OPENSSL], [libssl >= 3 libcrypto], [have_bridge=yes], [:])])
AS_IF([test "$have_bridge" = no && { test "x$with_bridge" = xyes || test "x$with_ucx" = xyes; }],
      [AC_MSG_ERROR([gpuring export and import need the development files of OpenSSL 3 or later])])
AS_IF([test "$have_bridge" = yes && test "x$with_ucx" != xno],
      [PKG_CHECK_MODULES([UCX], [ucx >= 1.13], [have_ucx=yes], [:])])
AS_IF([test "x$with_ucx,$have_ucx" = xyes,no],
      [AC_MSG_ERROR([--with-ucx needs the development files of UCX 1.13 or later])])
AM_CONDITIONAL([HAVE_BRIDGE], [test "$have_bridge" = yes])
AC_DEFINE_UNQUOTED([HAVE_UCX], [$(test "$have_ucx" = yes && echo 1 || echo 0)],
    [1 if the bridge has UCX, or else 0.])
AM_CONDITIONAL([HAVE_UCX], [test "$have_ucx" = yes])
AC_CONFIG_FILES([src/bridge/Makefile bench/bridge/Makefile bench/calls/Makefile tests/bridge/Makefile])
])
