AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/src -I$(srcdir)
AM_CFLAGS = $(GPURING_CFLAGS)

bin_PROGRAMS = gpuring
gpuring_LDADD = $(top_builddir)/src/recording/librecording.la \
	$(top_builddir)/src/media/libmedia.la $(top_builddir)/src/lib/libgpuring.la

# commands/ may include the other folders, and stream/ and inspect/ only common/.
common = \
	common/args.c common/args.h common/console.c common/console.h common/flag_values.c \
	common/ring_query.c common/ring_query.h common/signals.c common/signals.h \
	common/status.h common/text.c common/text.h
inspect = \
	inspect/ring_state.c inspect/ring_state.h inspect/ring_state_json.c \
	inspect/ring_state_text.c inspect/ring_states.c inspect/screen.c inspect/screen.h
stream = \
	stream/media_io.c stream/media_io.h stream/receiver.c stream/receiver.h \
	stream/ring_options.c stream/ring_options.h stream/self_test.c stream/self_test.h \
	stream/sender.c stream/sender.h stream/sliced_wait.c stream/sliced_wait.h stream/stats.c \
	stream/stats.h
stream += \
	stream/camera_set.c stream/camera_set.h stream/camera_table.c stream/camera_table.h \
	stream/notice_queue.c stream/notice_queue.h
commands = commands/bridge.c commands/cameras.c commands/external.c commands/external.h \
	commands/commands.h commands/demo.c commands/doctor.c commands/hold.c commands/ls.c \
	commands/recv.c commands/rmgroup.c commands/send.c commands/snapshot.c commands/stat.c \
	commands/record.c commands/replay.c commands/serve.c commands/top.c
gpuring_SOURCES = main.c $(commands) $(stream) $(inspect) $(common)

bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = gpuring.bash
