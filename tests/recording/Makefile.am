AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/src
AM_CFLAGS = $(GPURING_CFLAGS)

check_PROGRAMS = streams
streams_SOURCES = counting.c streams.c streams.h
streams_LDADD = $(top_builddir)/src/lib/libgpuring.la

check_LTLIBRARIES = wrong-clock.la
wrong_clock_la_SOURCES = wrong_clock.c
wrong_clock_la_LDFLAGS = -module -avoid-version -rpath /nowhere

# The target needs clang's instrumentation, so it does not use $(CC) or any built object.
if HAVE_LIBFUZZER
check_DATA = fuzz-reader
endif
fuzzed = \
	$(addprefix $(top_srcdir)/src/carry/,bytes.c packet.c) \
	$(addprefix $(top_srcdir)/src/recording/,compression.c mcap_reader.c \
	    recording_reader.c ros_image.c) \
	$(addprefix $(top_srcdir)/src/lib/,base/error.c base/struct_size.c base/utf8.c frame/desc.c \
	    frame/format.c) \
	$(top_srcdir)/src/media/context.c $(top_srcdir)/src/media/text.c
fuzz-reader: fuzz_reader.c $(fuzzed)
	$(AM_V_GEN)$(FUZZ_CC) $(DEFS) $(AM_CPPFLAGS) -I$(top_srcdir)/src/lib \
	    $(ISAL_CFLAGS) $(ZSTD_CFLAGS) $(LZ4_CFLAGS) \
	    $(GPURING_CFLAGS) -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
	    -o $@ $(srcdir)/fuzz_reader.c $(fuzzed) $(ISAL_LIBS) $(ZSTD_LIBS) $(LZ4_LIBS) $(LIBS)
CLEANFILES = fuzz-reader

TESTS = run.sh
AM_TESTS_ENVIRONMENT = export PYTHON='$(PYTHON)' BUILD='$(abs_top_builddir)';

EXTRA_DIST = run.sh conftest.py fuzz_reader.c recordings.py version-1.mcap version-1.txt \
	test_counting.py test_damage.py test_files.py test_other_tools.py test_record.py test_replay.py \
	test_repair.py test_round_trip.py
