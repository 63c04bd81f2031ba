dnl The manual, and the examples that need nvcc or EGL. Each is built if it can be.
AC_DEFUN([GPURING_SHIP], [
AC_ARG_VAR([NVCC], [CUDA compiler for the examples, or "no" to leave them out])
AC_PATH_PROG([NVCC_PATH], [${NVCC:-nvcc}], [no], [$PATH:/usr/local/cuda/bin])
AS_CASE([$NVCC], [/*], [NVCC_PATH=$NVCC])
AS_IF([test "$NVCC_PATH" != no],
      [AC_SUBST([CUDART_LIBDIR], ["$(dirname "$(realpath "$NVCC_PATH")")/../lib64"])])
AM_CONDITIONAL([HAVE_CUDA_EXAMPLES], [test "$NVCC_PATH" != no])

PKG_CHECK_MODULES([EGL], [egl opengl], [have_egl=yes], [have_egl=no])
AM_CONDITIONAL([HAVE_EGL], [test "$have_egl" = yes])

AC_CONFIG_FILES([doc/Makefile doc/examples/Makefile tests/install/Makefile])
])
