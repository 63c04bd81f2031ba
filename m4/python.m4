dnl Finds Python for the binding and for the test suites. Without it, PYTHON is ":".
AC_DEFUN([GPURING_PYTHON], [
AM_PATH_PYTHON([3.10], [], [:])
AM_CONDITIONAL([HAVE_PYTHON], [test "$PYTHON" != :])

AC_MSG_CHECKING([for Python.h])
PYTHON_INCLUDE=$("$PYTHON" -c 'import sysconfig; print(sysconfig.get_path("include"))')
have_python_headers=no
AS_IF([test -f "$PYTHON_INCLUDE/Python.h"], [have_python_headers=yes])
AC_MSG_RESULT([$have_python_headers])
AC_SUBST([PYTHON_INCLUDE])
AM_CONDITIONAL([HAVE_PYTHON_HEADERS], [test "$have_python_headers,$enable_shared" = yes,yes])

AC_CONFIG_FILES([src/python/Makefile tests/python/Makefile])
])
