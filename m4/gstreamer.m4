dnl The GStreamer plugin, which is built if it can be.
AC_DEFUN([GPURING_GSTREAMER], [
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

AC_CONFIG_FILES([src/gstreamer/Makefile tests/gstreamer/Makefile])
])
