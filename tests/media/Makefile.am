AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/src
AM_CFLAGS = $(GPURING_CFLAGS) $(CHECK_CFLAGS)
AM_LDFLAGS = -no-install
LDADD = $(top_builddir)/src/media/libmedia.la $(top_builddir)/src/lib/libgpuring.la $(CHECK_LIBS)

if HAVE_CHECK
check_PROGRAMS = frame_clock many_sources
if HAVE_FFMPEG
check_PROGRAMS += nvdec_planes
nvdec_planes_CPPFLAGS = $(AM_CPPFLAGS) $(FFMPEG_CFLAGS)
nvdec_planes_LDADD = $(LDADD) $(FFMPEG_LIBS)
endif
TESTS = $(check_PROGRAMS)
endif
