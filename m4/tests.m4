dnl The library's test suites.
AC_DEFUN([GPURING_TESTS], [AC_CONFIG_FILES([tests/lib/Makefile tests/batch/Makefile tests/pipeline/Makefile])])
