# `gpuring serve` is a program of its own, so that the tool starts without libmicrohttpd.
page = $(addprefix page/,page.html style.css dom.js grid.js history.js login.js picture.js \
	requests.js start.js tile.js words.js)
EXTRA_DIST = $(page)

if HAVE_SERVE
bin_PROGRAMS = gpuring-serve
gpuring_serve_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/src $(SERVE_CFLAGS)
gpuring_serve_CFLAGS = $(GPURING_CFLAGS)
gpuring_serve_LDADD = $(top_builddir)/src/toolkit/libtoolkit.la \
	$(top_builddir)/src/media/libmedia.la $(top_builddir)/src/lib/libgpuring.la \
	$(SERVE_LIBS) -lm

gpuring_serve_SOURCES = \
	access.c access.h boxes.c boxes.h connections.c connections.h depth.c depth.h http.c http.h \
	login.c login.h main.c metrics.c metrics.h previews.c previews.h results.c results.h \
	ring_table.c ring_table.h routes.c routes.h scaler.c scaler.h thumbnail.c thumbnail.h \
	viewed_ring.c viewed_ring.h

# The page's bytes, with its included files, as a C initialiser.
BUILT_SOURCES = page.inc
CLEANFILES = page.inc
page.inc: $(page)
	$(AM_V_GEN)(cd $(srcdir)/page && $(AWK) '$$1 != "@include" { print; next } \
		{ while ((getline line <$$2) > 0) print line }' page.html) | \
	od -A n -v -t u1 | sed 's/[0-9][0-9]*/&,/g' >$@.new && mv $@.new $@
endif
