AC_DEFUN([GPURING_SERVE], [AC_CONFIG_FILES([src/serve/Makefile tests/serve/Makefile])])
