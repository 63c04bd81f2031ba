# `gpuring export` and `gpuring import` are a program of their own, so that only it links UCX.
if HAVE_UCX
bin_PROGRAMS = gpuring-bridge
gpuring_bridge_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/src $(UCX_CFLAGS)
gpuring_bridge_CFLAGS = $(GPURING_CFLAGS)
gpuring_bridge_LDADD = $(top_builddir)/src/carry/libcarry.la $(top_builddir)/src/toolkit/libtoolkit.la \
	$(top_builddir)/src/media/libmedia.la $(top_builddir)/src/lib/libgpuring.la $(UCX_LIBS)

# Each group includes only itself and those before it. Only ucx.c calls UCX.
connections = \
	connection.c connection.h greeting.c greeting.h heartbeat.c heartbeat.h interface.c \
	interface.h ucx.c ucx.h wire.c wire.h
frames = exporter.c exporter.h importer.c importer.h window.c window.h
commands = commands.h export.c import.c main.c
gpuring_bridge_SOURCES = $(connections) $(frames) $(commands)
endif
