# `gpuring export` and `gpuring import` are a program of their own, so that only it links OpenSSL
# and UCX.
if HAVE_BRIDGE
bin_PROGRAMS = gpuring-bridge
gpuring_bridge_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/src $(OPENSSL_CFLAGS) $(UCX_CFLAGS)
gpuring_bridge_CFLAGS = $(GPURING_CFLAGS)
gpuring_bridge_LDADD = $(top_builddir)/src/carry/libcarry.la $(top_builddir)/src/toolkit/libtoolkit.la \
	$(top_builddir)/src/media/libmedia.la $(top_builddir)/src/lib/libgpuring.la $(OPENSSL_LIBS) \
	$(UCX_LIBS)

# Each group includes only itself and those before it.
meeting = greeting.c greeting.h heartbeat.c heartbeat.h lobby.c lobby.h tls.c tls.h wire.c wire.h
transports = interface.c interface.h lane.c lane.h tls_transport.c tls_transport.h transport.h ucx.h
if HAVE_UCX
transports += ucx.c
else
transports += no_ucx.c
endif
frames = connection.c connection.h exporter.c exporter.h importer.c importer.h window.c window.h
commands = commands.h export.c import.c key.c key.h main.c
gpuring_bridge_SOURCES = $(meeting) $(transports) $(frames) $(commands)
endif
