# `gpuring serve` is a program of its own, so that the tool starts without libmicrohttpd.
EXTRA_DIST = page.html

if HAVE_SERVE
bin_PROGRAMS = gpuring-serve
gpuring_serve_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/src $(SERVE_CFLAGS)
gpuring_serve_CFLAGS = $(GPURING_CFLAGS)
gpuring_serve_LDADD = $(top_builddir)/src/toolkit/libtoolkit.la \
	$(top_builddir)/src/media/libmedia.la $(top_builddir)/src/lib/libgpuring.la \
	$(SERVE_LIBS)

gpuring_serve_SOURCES = \
	access.c access.h connections.c connections.h http.c http.h login.c login.h main.c \
	metrics.c metrics.h previews.c previews.h ring_table.c ring_table.h routes.c routes.h \
	scaler.c scaler.h thumbnail.c thumbnail.h

# The page's bytes, as a C initialiser.
BUILT_SOURCES = page.inc
CLEANFILES = page.inc
page.inc: page.html
	$(AM_V_GEN)od -A n -v -t u1 $(srcdir)/page.html | sed 's/[0-9][0-9]*/&,/g' >$@.new && mv $@.new $@
endif
