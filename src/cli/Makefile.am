AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/src -I$(srcdir)
AM_CFLAGS = $(GPURING_CFLAGS)

bin_PROGRAMS = gpuring
gpuring_LDADD = $(top_builddir)/src/recording/librecording.la \
	$(top_builddir)/src/carry/libcarry.la $(top_builddir)/src/toolkit/libtoolkit.la \
	$(top_builddir)/src/media/libmedia.la $(top_builddir)/src/lib/libgpuring.la

# commands/ may include the other folders.
inspect = \
	inspect/ring_state_text.c inspect/ring_state_text.h inspect/screen.c inspect/screen.h
timing = \
	timing/arrows.c timing/arrows.h timing/cause.c timing/cause.h timing/findings.c \
	timing/findings.h timing/findings_json.c timing/findings_print.h timing/findings_text.c \
	timing/links.c timing/links.h timing/spans.c timing/spans.h timing/trace_json.c \
	timing/trace_json.h timing/tracer.c timing/tracer.h timing/way.c timing/way.h
stream = \
	stream/reader.c stream/reader.h stream/reader_json.c stream/reader_json.h \
	stream/self_test.c stream/self_test.h stream/send_frames.c stream/send_frames.h \
	stream/camera_threads.c stream/camera_threads.h stream/camera_table.c stream/camera_table.h
stream += stream/camera_log.c stream/camera_log.h
stream += stream/history_flags.c stream/history_flags.h stream/live_clip.c stream/live_clip.h
commands = commands/cameras.c commands/clip.c commands/external.c \
	commands/commands.h commands/demo.c commands/doctor.c commands/hold.c commands/ls.c \
	commands/recv.c commands/rmgroup.c commands/send.c commands/snapshot.c commands/stat.c \
	commands/record.c commands/repair.c commands/replay.c commands/top.c commands/trace.c \
	commands/why.c
gpuring_SOURCES = main.c $(commands) $(stream) $(inspect) $(timing)

bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = gpuring.bash
