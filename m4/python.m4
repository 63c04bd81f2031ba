dnl Finds Python for the binding and for the test suites. Without it, PYTHON is ":".
AC_DEFUN([GPURING_PYTHON], [
AM_PATH_PYTHON([3.11], [], [:])
AM_CONDITIONAL([HAVE_PYTHON], [test "$PYTHON" != :])
])
