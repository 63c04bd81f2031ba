# Recordings, on libgpuring's public API. The rules are those of ../media/context.h.
AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/src $(ISAL_CFLAGS) $(ZSTD_CFLAGS) $(LZ4_CFLAGS) \
	$(SQLITE_CFLAGS) $(YAML_CFLAGS)
AM_CFLAGS = $(GPURING_CFLAGS)

noinst_LTLIBRARIES = librecording.la
librecording_la_LIBADD = $(ISAL_LIBS) $(ZSTD_LIBS) $(LZ4_LIBS) $(SQLITE_LIBS) $(YAML_LIBS)

# Each group includes only itself and those before it.
base = \
	compression.c compression.h crc32.h format.h name_map.c name_map.h \
	unnamed_file.c unnamed_file.h
mcap = mcap.h mcap_reader.c mcap_reader.h mcap_writer.c mcap_writer.h
ros = \
	codec_names.c codec_names.h ros_depth.c ros_depth.h ros_image.c ros_image.h \
	ros_message.c ros_message.h video_frames.c video_frames.h
messages = \
	bag_paths.c bag_paths.h log_file.c log_file.h log_kinds.h mcap_channels.c mcap_channels.h \
	mcap_log.c mcap_order.c mcap_order.h mcap_span.c mcap_span.h packed_file.c packed_file.h \
	playlist.c playlist.h topics.c topics.h
messages += bag_description.c bag_description.h
if HAVE_SQLITE
messages += sqlite_fd.c sqlite_fd.h sqlite_log.c
else
messages += no_sqlite.c
endif
packets = \
	file_series.c file_series.h numbered_files.c numbered_files.h \
	recording_reader.c recording_reader.h recording_writer.c recording_writer.h \
	repair.c repair.h timeline.c timeline.h topic_frames.c topic_frames.h \
	video_message.c video_message.h
rings = clip_source.c clip_source.h player.c player.h recorder.c recorder.h \
	video_recorder.c video_recorder.h
librecording_la_SOURCES = $(base) $(mcap) $(ros) $(messages) $(packets) $(rings)
