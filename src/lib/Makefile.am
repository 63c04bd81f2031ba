AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(srcdir)
# The version script keeps every other symbol local, so calls within the library need no PLT.
AM_CFLAGS = $(GPURING_CFLAGS) -fno-semantic-interposition

protocol_sources = \
	protocol/bell.c protocol/bell.h protocol/death.c protocol/death.h protocol/ending.c \
	protocol/ending.h protocol/layout.c protocol/layout.h protocol/log.h protocol/reader.c \
	protocol/reader.h protocol/roster.c protocol/roster.h protocol/slot.c protocol/slot.h \
	protocol/stall.c protocol/stall.h protocol/writer.c protocol/writer.h

library_sources = \
	attach.c blame.c blame.h blueprint.c blueprint.h buffer.c clock.h consumer.c consumer.h \
	copy.c desc.c device_memory.c device_memory.h directory.c directory.h door.c door.h \
	driver.c driver.h error.c error.h fork_gpu.c fork_gpu.h format.c format.h gpu.c gpu.h \
	guest.c guest.h handshake.c handshake.h health.c health.h inspect.c list.c loan.c loan.h \
	member.c member.h order.c order.h pacing.c pacing.h peers.c peers.h probe.c producer.c \
	record.c record.h rendezvous.c rendezvous.h ring.c ring.h service.c service.h sized.c \
	sized.h steps.h store.c store.h stream.c text.c text.h venue.c venue.h wait.c wait.h \
	watcher.c watcher.h

lib_LTLIBRARIES = libgpuring.la
libgpuring_la_SOURCES = $(protocol_sources) $(library_sources)
libgpuring_la_LDFLAGS = -version-info 0:0:0 -Wl,--version-script=$(srcdir)/libgpuring.map
EXTRA_libgpuring_la_DEPENDENCIES = libgpuring.map

# For tests: internal symbols are reachable, and each step in steps.h calls gpuring_test_step().
noinst_LTLIBRARIES = libgpuring-steps.la
libgpuring_steps_la_SOURCES = $(libgpuring_la_SOURCES)
libgpuring_steps_la_CPPFLAGS = $(AM_CPPFLAGS) -DGPURING_TEST_STEPS

pkgconfig_DATA = gpuring.pc
EXTRA_DIST = libgpuring.map
