# What the programs share: flags, messages, signals, JSON, the state of rings, and listening.
AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/src
AM_CFLAGS = $(GPURING_CFLAGS)

noinst_LTLIBRARIES = libjson.la libtoolkit.la

# For programs that need none of the rest, and so no media code.
libjson_la_SOURCES = json.c json.h

libtoolkit_la_LIBADD = libjson.la
libtoolkit_la_SOURCES = \
	args.c args.h console.c console.h flag_values.c listen.c listen.h media_io.c media_io.h \
	log_queue.c log_queue.h moment.c passwords.c passwords.h program.c program.h threads.c threads.h \
	ring_options.c ring_options.h ring_query.c ring_query.h ring_state.c ring_state.h \
	ring_state_json.c ring_state_json.h ring_states.c ring_states.h \
	secret_file.c secret_file.h signals.c signals.h stats.c stats.h status.h text.c text.h
