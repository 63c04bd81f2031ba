dnl The GStreamer plugin, and its use of CUDA memory. Each is built if it can be.
AC_DEFUN([GPURING_GSTREAMER], [
AC_ARG_WITH([gstreamer], [AS_HELP_STRING([--without-gstreamer], [leave out the GStreamer plugin])])
have_gstreamer=no
AS_IF([test "x$with_gstreamer" != xno],
      [PKG_CHECK_MODULES([GST], [gstreamer-base-1.0 >= 1.20 gstreamer-video-1.0],
                         [have_gstreamer=yes], [:])])
AS_IF([test "x$with_gstreamer,$have_gstreamer" = xyes,no],
      [AC_MSG_ERROR([the GStreamer plugin needs the development files of GStreamer 1.20 or later])])
AC_DEFINE_UNQUOTED([HAVE_GSTREAMER], [$(test "$have_gstreamer" = yes && echo 1 || echo 0)],
    [1 if the GStreamer plugin is built, or else 0.])
AM_CONDITIONAL([HAVE_GSTREAMER], [test "$have_gstreamer" = yes])

AC_ARG_WITH([gstreamer-plugin-dir],
            [AS_HELP_STRING([--with-gstreamer-plugin-dir=DIR],
                            [where to install the plugin @<:@LIBDIR/gstreamer-1.0@:>@])],
            [gstplugindir=$withval], [gstplugindir='${libdir}/gstreamer-1.0'])
AC_SUBST([gstplugindir])

dnl GStreamer's CUDA headers include the toolkit's. Nothing of the toolkit is linked.
AC_ARG_VAR([CUDA_HOME], [CUDA toolkit with the cuda.h that GStreamer needs @<:@/usr/local/cuda@:>@])
AC_ARG_WITH([gstreamer-cuda],
            [AS_HELP_STRING([--without-gstreamer-cuda], [leave CUDA memory out of the plugin])])
have_gst_cuda=no
AS_IF([test "$have_gstreamer" = yes && test "x$with_gstreamer_cuda" != xno],
      [PKG_CHECK_MODULES([GST_CUDA], [gstreamer-cuda-1.0 >= 1.24], [have_gst_cuda=yes], [:])])
AS_IF([test "$have_gst_cuda" = yes], [
    GST_CUDA_CFLAGS="$GST_CUDA_CFLAGS -DGST_USE_UNSTABLE_API"
    GST_CUDA_CFLAGS="$GST_CUDA_CFLAGS -isystem${CUDA_HOME:-/usr/local/cuda}/include"
    saved_CPPFLAGS=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $GST_CUDA_CFLAGS"
    AC_CHECK_HEADER([gst/cuda/gstcuda.h], [], [have_gst_cuda=no], [ ])
    CPPFLAGS=$saved_CPPFLAGS])
AS_IF([test "$have_gst_cuda" = no], [GST_CUDA_CFLAGS= GST_CUDA_LIBS=])
AS_IF([test "x$with_gstreamer_cuda,$have_gst_cuda" = xyes,no],
      [AC_MSG_ERROR([CUDA memory needs gstreamer-cuda-1.0 of GStreamer 1.24 or later, and cuda.h: set CUDA_HOME])])
AM_CONDITIONAL([HAVE_GST_CUDA], [test "$have_gst_cuda" = yes])

AC_CONFIG_FILES([src/gstreamer/Makefile tests/gstreamer/Makefile])
])
