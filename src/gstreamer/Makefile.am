if HAVE_GSTREAMER
gstplugin_LTLIBRARIES = libgstgpuring.la
endif

libgstgpuring_la_SOURCES = plugin.c elements.h sink.c src.c age.c age.h annotations.c \
	annotations.h choose_caps.c choose_caps.h gpu.h lender.c lender.h output.c output.h \
	parts.c parts.h progress.c progress.h properties.c properties.h reader.c reader.h repack.c repack.h \
	timeline.c timeline.h video.c video.h watch.c watch.h writer.c writer.h
if HAVE_GST_CUDA
libgstgpuring_la_SOURCES += gpu_context.c gpu_memory.c gpu_pool.c
else
libgstgpuring_la_SOURCES += gpu_none.c
endif
libgstgpuring_la_CPPFLAGS = $(GPURING_CPPFLAGS)
libgstgpuring_la_CFLAGS = $(GPURING_CFLAGS) $(GST_CFLAGS) $(GST_CUDA_CFLAGS)
libgstgpuring_la_LIBADD = $(top_builddir)/src/lib/libgpuring.la $(GST_LIBS) $(GST_CUDA_LIBS)
libgstgpuring_la_LDFLAGS = -module -avoid-version -shared -export-symbols-regex '^gst_plugin_'
libgstgpuring_la_LIBTOOLFLAGS = --tag=disable-static

EXTRA_DIST = .clang-tidy
