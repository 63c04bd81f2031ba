dnl The kit of kernels, the test driver, the stress tool, the Spin model and the fuzz targets.
AC_DEFUN([GPURING_PROOF], [
AC_ARG_VAR([FUZZ_CC], [clang with libFuzzer, for the fuzz tests])
AC_CHECK_PROGS([FUZZ_CC], [clang], [false])
AC_CACHE_CHECK([for libFuzzer], [gpuring_cv_libfuzzer], [
    echo 'int LLVMFuzzerTestOneInput(void) { return 0; }' >conftest.c
    gpuring_cv_libfuzzer=no
    $FUZZ_CC -fsanitize=fuzzer,address,undefined conftest.c -o conftest >&AS_MESSAGE_LOG_FD 2>&1 &&
        test "$cross_compiling" = no && gpuring_cv_libfuzzer=yes
    rm -f conftest conftest.c
])
AM_CONDITIONAL([HAVE_LIBFUZZER], [test "$gpuring_cv_libfuzzer" = yes])

AC_CONFIG_FILES([bench/kit/Makefile bench/stress/Makefile])
AC_CONFIG_FILES([tests/fake-cuda/Makefile tests/fuzz/Makefile tests/model/Makefile])
])
