noinst_PROGRAMS = round_trips
round_trips_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/bench/kit
round_trips_CFLAGS = $(GPURING_CFLAGS)
round_trips_LDADD = $(top_builddir)/bench/kit/libkit.la $(top_builddir)/src/lib/libgpuring.la

EXTRA_DIST = beside_iceoryx.py beside_queue.py
