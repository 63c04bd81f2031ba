# Recordings, on libgpuring's public API. The rules are those of ../media/context.h.
AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/src $(ISAL_CFLAGS) $(ZSTD_CFLAGS) $(LZ4_CFLAGS)
AM_CFLAGS = $(GPURING_CFLAGS)

noinst_LTLIBRARIES = librecording.la
librecording_la_LIBADD = $(ISAL_LIBS) $(ZSTD_LIBS) $(LZ4_LIBS)

# Each group includes only itself and those before it.
mcap = \
	compression.c compression.h crc32.h mcap.h mcap_reader.c mcap_reader.h \
	mcap_writer.c mcap_writer.h
files = \
	file_series.c file_series.h format.h name_map.c name_map.h \
	numbered_files.c numbered_files.h recording_reader.c recording_reader.h \
	recording_writer.c recording_writer.h repair.c repair.h ros_image.c ros_image.h
rings = player.c player.h recorder.c recorder.h
librecording_la_SOURCES = $(mcap) $(files) $(rings)
