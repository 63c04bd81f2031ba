dnl The kit of kernels, the test driver, the stress tool, the Spin model and the fuzz targets.
AC_DEFUN([GPURING_PROOF], [
AC_CONFIG_FILES([bench/kit/Makefile tests/driver/Makefile bench/stress/Makefile])
])
