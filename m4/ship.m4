dnl The GStreamer plugin, and the examples that need nvcc or EGL. Each is built if it can be.
AC_DEFUN([GPURING_SHIP], [
AC_ARG_WITH([gstreamer], [AS_HELP_STRING([--without-gstreamer], [leave out the GStreamer plugin])])
have_gstreamer=no
AS_IF([test "x$with_gstreamer" != xno],
      [PKG_CHECK_MODULES([GST], [gstreamer-base-1.0 >= 1.20 gstreamer-video-1.0],
                         [have_gstreamer=yes], [:])])
AS_IF([test "x$with_gstreamer,$have_gstreamer" = xyes,no],
      [AC_MSG_ERROR([the GStreamer plugin needs the development files of GStreamer 1.20 or later])])
AM_CONDITIONAL([HAVE_GSTREAMER], [test "$have_gstreamer" = yes])

AC_ARG_WITH([gstreamer-plugin-dir],
            [AS_HELP_STRING([--with-gstreamer-plugin-dir=DIR],
                            [where to install the plugin @<:@LIBDIR/gstreamer-1.0@:>@])],
            [gstplugindir=$withval], [gstplugindir='${libdir}/gstreamer-1.0'])
AC_SUBST([gstplugindir])

AC_ARG_VAR([NVCC], [CUDA compiler for the examples, or "no" to leave them out])
AC_PATH_PROG([NVCC_PATH], [${NVCC:-nvcc}], [no], [$PATH:/usr/local/cuda/bin])
AS_CASE([$NVCC], [/*], [NVCC_PATH=$NVCC])
AS_IF([test "$NVCC_PATH" != no],
      [AC_SUBST([CUDART_LIBDIR], ["$(dirname "$(realpath "$NVCC_PATH")")/../lib64"])])
AM_CONDITIONAL([HAVE_CUDA_EXAMPLES], [test "$NVCC_PATH" != no])

PKG_CHECK_MODULES([EGL], [egl opengl], [have_egl=yes], [have_egl=no])
AM_CONDITIONAL([HAVE_EGL], [test "$have_egl" = yes])

AC_CONFIG_FILES([src/gstreamer/Makefile doc/Makefile doc/examples/Makefile
                 tests/gstreamer/Makefile tests/install/Makefile])
])
