AC_DEFUN([GPURING_RECORDING], [AC_CONFIG_FILES([src/recording/Makefile tests/recording/Makefile])])
