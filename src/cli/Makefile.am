AM_CPPFLAGS = $(GPURING_CPPFLAGS) $(FFMPEG_CFLAGS)
AM_CFLAGS = $(GPURING_CFLAGS)

bin_PROGRAMS = gpuring
gpuring_LDADD = $(top_builddir)/src/lib/libgpuring.la

gpuring_SOURCES = \
	main.c commands.h status.h \
	cmd_demo.c cmd_doctor.c cmd_hold.c cmd_ls.c cmd_recv.c cmd_send.c cmd_snapshot.c \
	cmd_stat.c cmd_top.c \
	args.c args.h values.c \
	codec.c codec.h \
	console.c console.h \
	draft.c draft.h \
	input.c input.h \
	output.c output.h \
	picture.c picture.h pattern.c \
	receiver.c receiver.h \
	screen.c screen.h \
	sender.c sender.h \
	shape.c shape.h \
	source.c source.h \
	stop.c stop.h \
	tally.c tally.h \
	text.c text.h \
	trial.c trial.h \
	view.c view.h view_json.c view_text.c \
	y4m.h y4m_header.c y4m_reader.c

if HAVE_FFMPEG
gpuring_SOURCES += ffmpeg.c ffmpeg.h ffmpeg_decode.c ffmpeg_encode.c ffmpeg_pixels.c
else
gpuring_SOURCES += ffmpeg_absent.c
endif

bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = gpuring.bash
