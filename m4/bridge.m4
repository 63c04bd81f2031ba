dnl The program behind `gpuring export` and `gpuring import`, which is built if it can be.
AC_DEFUN([GPURING_BRIDGE], [
AC_ARG_WITH([ucx], [AS_HELP_STRING([--without-ucx], [leave out gpuring export and import])])
have_ucx=no
AS_IF([test "x$with_ucx" != xno], [PKG_CHECK_MODULES([UCX], [ucx >= 1.13], [have_ucx=yes], [:])])
AS_IF([test "x$with_ucx,$have_ucx" = xyes,no],
      [AC_MSG_ERROR([gpuring export and import need the development files of UCX 1.13 or later])])
AM_CONDITIONAL([HAVE_UCX], [test "$have_ucx" = yes])
AC_CONFIG_FILES([src/bridge/Makefile bench/bridge/Makefile tests/bridge/Makefile])
])
