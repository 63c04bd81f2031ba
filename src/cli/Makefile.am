AM_CPPFLAGS = $(GPURING_CPPFLAGS) $(FFMPEG_CFLAGS)
AM_CFLAGS = $(GPURING_CFLAGS)

bin_PROGRAMS = gpuring
gpuring_LDADD = $(top_builddir)/src/lib/libgpuring.la

gpuring_SOURCES = main.c
gpuring_SOURCES += \
	commands/commands.h commands/demo.c commands/doctor.c commands/hold.c commands/ls.c \
	commands/recv.c commands/send.c commands/snapshot.c commands/stat.c commands/top.c
gpuring_SOURCES += \
	stream/receiver.c stream/receiver.h stream/ring_options.c stream/ring_options.h \
	stream/self_test.c stream/self_test.h stream/sender.c stream/sender.h \
	stream/sliced_wait.c stream/sliced_wait.h stream/stats.c stream/stats.h
gpuring_SOURCES += \
	inspect/ring_state.c inspect/ring_state.h inspect/ring_state_json.c \
	inspect/ring_state_text.c inspect/screen.c inspect/screen.h
gpuring_SOURCES += \
	media/atomic_file.c media/atomic_file.h media/codec.c media/codec.h media/input.c \
	media/input.h media/output.c media/output.h media/pattern.c media/picture.c \
	media/picture.h media/source.c media/source.h media/y4m.h media/y4m_header.c \
	media/y4m_reader.c
gpuring_SOURCES += \
	common/args.c common/args.h common/console.c common/console.h common/flag_values.c \
	common/ring_query.c common/ring_query.h common/signals.c common/signals.h \
	common/status.h common/text.c common/text.h

if HAVE_FFMPEG
gpuring_SOURCES += media/ffmpeg.c media/ffmpeg.h media/ffmpeg_decode.c media/ffmpeg_encode.c media/ffmpeg_pixels.c
else
gpuring_SOURCES += media/ffmpeg_absent.c
endif

bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = gpuring.bash
