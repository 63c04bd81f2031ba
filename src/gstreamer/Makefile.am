if HAVE_GSTREAMER
gstplugin_LTLIBRARIES = libgstgpuring.la
endif

libgstgpuring_la_SOURCES = plugin.c elements.h sink.c src.c properties.c properties.h \
	video.c video.h timeline.c timeline.h
libgstgpuring_la_CPPFLAGS = $(GPURING_CPPFLAGS)
libgstgpuring_la_CFLAGS = $(GPURING_CFLAGS) $(GST_CFLAGS)
libgstgpuring_la_LIBADD = $(top_builddir)/src/lib/libgpuring.la $(GST_LIBS)
libgstgpuring_la_LDFLAGS = -module -avoid-version -shared -export-symbols-regex '^gst_plugin_'
libgstgpuring_la_LIBTOOLFLAGS = --tag=disable-static
