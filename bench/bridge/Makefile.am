if HAVE_UCX
noinst_PROGRAMS = ends
ends_CPPFLAGS = $(GPURING_CPPFLAGS) $(UCX_CFLAGS)
ends_CFLAGS = $(GPURING_CFLAGS)
ends_LDADD = $(top_builddir)/src/lib/libgpuring.la $(UCX_LIBS)
endif

EXTRA_DIST = rate.py
