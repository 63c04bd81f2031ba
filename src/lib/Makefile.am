AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(srcdir)
# The version script keeps every other symbol local, so calls within the library need no PLT.
AM_CFLAGS = $(GPURING_CFLAGS) -fno-semantic-interposition

# One folder for each layer, from the bottom up. doc/design.md has the map.
base = \
	base/clock.h base/directory.c base/directory.h base/error.c base/error.h \
	base/fork_nvidia.c base/fork_nvidia.h base/fork_safe.c base/fork_safe.h base/name.c \
	base/name.h base/struct_size.c base/struct_size.h base/test_steps.h base/utf8.c \
	base/utf8.h
protocol = \
	protocol/end_of_stream.c protocol/end_of_stream.h protocol/fence.c protocol/fence.h \
	protocol/join.c protocol/join.h protocol/layout.c protocol/layout.h protocol/log.h \
	protocol/membership.c protocol/membership.h protocol/reader.c protocol/reader.h \
	protocol/recovery.c protocol/recovery.h protocol/slot.c protocol/slot.h protocol/stall.c \
	protocol/stall.h protocol/wakeup.c protocol/wakeup.h protocol/writer.c protocol/writer.h
frame = \
	frame/desc.c frame/format.c frame/format.h frame/slot_fields.c frame/slot_fields.h
cuda = \
	cuda/context.c cuda/context.h cuda/device_memory.c cuda/device_memory.h cuda/driver.c \
	cuda/driver.h cuda/gpu.c cuda/gpu.h cuda/probe.c cuda/stream_order.c cuda/stream_order.h
discovery = \
	discovery/find_ring.c discovery/find_ring.h discovery/handshake.c discovery/handshake.h \
	discovery/list.c discovery/listener.c discovery/listener.h discovery/peers.c \
	discovery/peers.h discovery/ring_dir.c discovery/ring_dir.h discovery/service_thread.c \
	discovery/service_thread.h discovery/shared_files.c discovery/shared_files.h
ring = \
	ring/buffer.c ring/create.c ring/create.h ring/inspect.c ring/open.c ring/ring.c \
	ring/ring.h ring/stream.c
member = \
	member/consumer.c member/consumer.h member/context_check.c member/context_check.h \
	member/copy.c member/hold.c member/hold.h member/lifecycle.c member/lifecycle.h \
	member/member.c member/member.h member/poll_fd.c member/poll_fd.h member/producer.c \
	member/spin_policy.c member/spin_policy.h member/timeout_message.c \
	member/timeout_message.h member/wait.c member/wait.h

lib_LTLIBRARIES = libgpuring.la
libgpuring_la_SOURCES = $(base) $(protocol) $(frame) $(cuda) $(discovery) $(ring) $(member)
libgpuring_la_LDFLAGS = -version-info 0:0:0 -Wl,--version-script=$(srcdir)/libgpuring.map
EXTRA_libgpuring_la_DEPENDENCIES = libgpuring.map

# For tests: internal symbols are reachable, and each step in test_steps.h calls gpuring_test_step().
noinst_LTLIBRARIES = libgpuring-steps.la
libgpuring_steps_la_SOURCES = $(libgpuring_la_SOURCES)
libgpuring_steps_la_CPPFLAGS = $(AM_CPPFLAGS) -DGPURING_TEST_STEPS

pkgconfig_DATA = gpuring.pc
EXTRA_DIST = libgpuring.map
