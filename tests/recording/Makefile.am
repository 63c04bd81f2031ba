AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/src
AM_CFLAGS = $(GPURING_CFLAGS)

check_PROGRAMS = streams
streams_SOURCES = counting.c results.c streams.c streams.h
streams_LDADD = $(top_builddir)/src/lib/libgpuring.la

check_LTLIBRARIES = wrong-clock.la
wrong_clock_la_SOURCES = wrong_clock.c
wrong_clock_la_LDFLAGS = -module -avoid-version -rpath /nowhere

# The target needs clang's instrumentation, so it does not use $(CC) or any built object.
if HAVE_LIBFUZZER
check_DATA = fuzz-reader
endif
if HAVE_SQLITE
sqlite = sqlite_fd.c sqlite_log.c
else
sqlite = no_sqlite.c
endif
fuzzed = \
	$(addprefix $(top_srcdir)/src/carry/,bytes.c packet.c ring_names.c) \
	$(addprefix $(top_srcdir)/src/recording/,bag_paths.c codec_names.c compression.c log_file.c \
	    mcap_channels.c mcap_log.c mcap_order.c mcap_reader.c mcap_span.c name_map.c packed_file.c \
	    playlist.c recording_reader.c ros_depth.c ros_image.c ros_message.c topic_frames.c topics.c \
	    unnamed_file.c video_frames.c video_message.c bag_description.c $(sqlite)) \
	$(addprefix $(top_srcdir)/src/lib/,base/error.c base/struct_size.c base/utf8.c frame/desc.c \
	    frame/format.c) \
	$(addprefix $(top_srcdir)/src/media/,annex_b.c context.c picture.c text.c)
fuzz-reader: fuzz_reader.c $(fuzzed)
	$(AM_V_GEN)$(FUZZ_CC) $(DEFS) $(AM_CPPFLAGS) -I$(top_srcdir)/src/lib \
	    $(ISAL_CFLAGS) $(ZSTD_CFLAGS) $(LZ4_CFLAGS) $(SQLITE_CFLAGS) $(YAML_CFLAGS) \
	    $(GPURING_CFLAGS) -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
	    -o $@ $(srcdir)/fuzz_reader.c $(fuzzed) $(ISAL_LIBS) $(ZSTD_LIBS) $(LZ4_LIBS) \
	    $(SQLITE_LIBS) $(YAML_LIBS) $(LIBS)
CLEANFILES = fuzz-reader

TESTS = run.sh
AM_TESTS_ENVIRONMENT = export PYTHON='$(PYTHON)' BUILD='$(abs_top_builddir)';

EXTRA_DIST = run.sh bags.py conftest.py fuzz_reader.c recordings.py version-1.mcap version-1.txt \
	test_counting.py test_damage.py test_files.py test_other_tools.py test_record.py test_replay.py \
	test_bag_files.py test_bag_images.py test_repair.py test_round_trip.py test_spans.py test_video.py videos.py
