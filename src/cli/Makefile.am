AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/src -I$(srcdir)
AM_CFLAGS = $(GPURING_CFLAGS)

bin_PROGRAMS = gpuring
gpuring_LDADD = $(top_builddir)/src/recording/librecording.la \
	$(top_builddir)/src/carry/libcarry.la $(top_builddir)/src/toolkit/libtoolkit.la \
	$(top_builddir)/src/media/libmedia.la $(top_builddir)/src/lib/libgpuring.la

# commands/ may include the other folders.
inspect = \
	inspect/ring_state_text.c inspect/ring_state_text.h inspect/screen.c inspect/screen.h
stream = \
	stream/reader.c stream/reader.h stream/reader_json.c stream/reader_json.h \
	stream/self_test.c stream/self_test.h stream/send_frames.c stream/send_frames.h \
	stream/camera_threads.c stream/camera_threads.h stream/camera_table.c stream/camera_table.h
commands = commands/cameras.c commands/external.c \
	commands/commands.h commands/demo.c commands/doctor.c commands/hold.c commands/ls.c \
	commands/recv.c commands/rmgroup.c commands/send.c commands/snapshot.c commands/stat.c \
	commands/record.c commands/repair.c commands/replay.c commands/top.c
gpuring_SOURCES = main.c $(commands) $(stream) $(inspect)

bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = gpuring.bash
