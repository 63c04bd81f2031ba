# A frame as bytes, and the rings at both ends, for recordings and the bridge.
AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/src
AM_CFLAGS = $(GPURING_CFLAGS)

noinst_LTLIBRARIES = libcarry.la
libcarry_la_SOURCES = \
	bytes.c bytes.h packet.c packet.h packet_frame.c packet_frame.h ring_names.c ring_names.h \
	new_ids.c new_ids.h packet_copy.c packet_copy.h tally.c tally.h target_ring.c target_ring.h \
	video_decoder.c video_decoder.h video_tap.c video_tap.h
