AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/src
AM_CFLAGS = $(GPURING_CFLAGS) $(CHECK_CFLAGS)
AM_LDFLAGS = -no-install
LDADD = $(top_builddir)/src/media/libmedia.la $(top_builddir)/src/lib/libgpuring.la $(CHECK_LIBS)

if HAVE_CHECK
check_PROGRAMS = many_sources
TESTS = $(check_PROGRAMS)
endif
