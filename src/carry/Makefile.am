# A frame as bytes, and the rings at both ends, for recordings and the bridge.
AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/src
AM_CFLAGS = $(GPURING_CFLAGS)

noinst_LTLIBRARIES = libcarry.la
libcarry_la_SOURCES = \
	bytes.c bytes.h packet.c packet.h packet_frame.c packet_frame.h ring_names.c ring_names.h \
	tally.c tally.h target_ring.c target_ring.h
