dnl The program behind `gpuring serve`, which is built if it can be.
AC_DEFUN([GPURING_SERVE], [
AC_ARG_WITH([serve], [AS_HELP_STRING([--without-serve], [leave out the web page and /metrics])])
have_serve=no
AS_IF([test "x$with_serve" != xno],
      [PKG_CHECK_MODULES([SERVE], [libmicrohttpd >= 0.9.71 libturbojpeg], [have_serve=yes], [:])])
AS_IF([test "x$with_serve,$have_serve" = xyes,no],
      [AC_MSG_ERROR([gpuring serve needs the development files of libmicrohttpd and libturbojpeg])])
AM_CONDITIONAL([HAVE_SERVE], [test "$have_serve" = yes])
AC_CONFIG_FILES([src/serve/Makefile tests/serve/Makefile])
])
