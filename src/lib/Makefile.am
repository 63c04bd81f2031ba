AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(srcdir) -DGR_LIBRARY_SOURCE='"$(srcdir)"'
# The version script keeps every other symbol local, so calls within the library need no PLT.
AM_CFLAGS = $(GPURING_CFLAGS) -fno-semantic-interposition

# One folder for each layer, from the bottom up. doc/design.md has the map.
base = \
	base/background.c base/background.h base/cancel.h base/clock.c base/clock.h \
	base/deadline.c base/deadline.h base/directory.c base/directory.h base/error.c \
	base/error.h base/event_loop.c base/event_loop.h base/eventfd.c base/eventfd.h \
	base/fork_nvidia.c base/fork_nvidia.h base/fork_safe.c base/fork_safe.h base/host_memory.c \
	base/host_memory.h base/name.c base/name.h base/random.c base/random.h base/struct_size.c \
	base/struct_size.h base/test_steps.h base/utf8.c base/utf8.h
protocol = \
	protocol/attachment_id.h protocol/end_of_stream.c protocol/end_of_stream.h \
	protocol/fence.c protocol/fence.h protocol/group.c protocol/group.h protocol/growth.c \
	protocol/growth.h protocol/join.c protocol/join.h protocol/layout.c protocol/layout.h \
	protocol/lineage.c protocol/lineage.h protocol/log.h protocol/membership.c \
	protocol/membership.h protocol/reader.c protocol/reader.h protocol/reader_start.c \
	protocol/reader_start.h protocol/recovery.c protocol/recovery.h protocol/slot.c \
	protocol/slot.h protocol/stall.c protocol/stall.h protocol/wakeup.c protocol/wakeup.h \
	protocol/writer.c protocol/writer.h protocol/trigger.h protocol/offer.c protocol/offer.h \
	protocol/search.c protocol/search.h
frame = \
	frame/desc.c frame/format.c frame/format.h frame/parts.c frame/parts.h frame/slot_fields.c \
	frame/slot_fields.h
history = \
	history/history.h history/history_reader.c history/history_reader.h \
	history/history_writer.c history/history_writer.h history/label.c history/label.h
cuda = \
	cuda/context.c cuda/context.h cuda/device_memory.c cuda/device_memory.h cuda/driver.c \
	cuda/driver.h cuda/gpu.c cuda/gpu.h cuda/probe.c cuda/probe.h cuda/stream_order.c \
	cuda/ptx.h cuda/stream_order.h
discovery = \
	discovery/dir_watch.c discovery/dir_watch.h discovery/find_ring.c discovery/find_ring.h \
	discovery/generations.c discovery/generations.h discovery/handshake.c \
	discovery/handshake.h discovery/link.c discovery/link.h discovery/list.c \
	discovery/listener.c discovery/listener.h discovery/peers.c discovery/peers.h \
	discovery/process.c discovery/process.h \
	discovery/ring_dir.c discovery/ring_dir.h discovery/service.c discovery/service.h \
	discovery/service_thread.c discovery/service_thread.h discovery/shared_files.c \
	discovery/shared_files.h discovery/waiters.c discovery/waiters.h
ring = \
	ring/attach.c ring/attach.h ring/attachment.h ring/buffer.c ring/create.c ring/create.h \
	ring/head_start.c ring/head_start.h ring/inspect.c ring/mapping.c ring/mapping.h \
	ring/memory.c ring/memory.h ring/open.c ring/open.h ring/ring.c ring/ring.h \
	ring/inspect_history.c ring/settings.c ring/settings.h ring/stream.c
wait = \
	wait/cadence.c wait/cadence.h wait/poller.c wait/poller.h wait/set_wait.c wait/set_wait.h \
	wait/spin_policy.c wait/spin_policy.h wait/step.c wait/step.h
member = \
	member/acquire.c member/acquire.h member/context_check.c member/context_check.h \
	member/copy.h member/fire_triggers.c member/fire_triggers.h \
	member/copy.c member/frame_parts.c member/frame_parts.h member/hold.c member/hold.h \
	member/lifecycle.c member/lifecycle.h member/member.c member/member.h member/poll_fd.c \
	member/lend.c member/lend.h member/share.c member/share.h \
	member/origin.c member/origin.h \
	member/poll_fd.h member/producer.c member/release_many.c member/release_many.h \
	member/stall_report.c member/stall_report.h member/wait.c member/wait.h
follow = \
	follow/descriptor_room.c follow/descriptor_room.h follow/consumer.h \
	follow/consumer.c follow/follower.c follow/follower.h follow/joiner.c follow/joiner.h \
	follow/find.c follow/find.h follow/opener.c follow/opener.h
multi = \
	multi/choose.c multi/choose.h multi/events.c multi/events.h multi/finder.c multi/finder.h \
	multi/input.c multi/input.h multi/match.c multi/match.h multi/set.c \
	multi/lookup.c multi/lookup.h multi/set.h multi/warnings.c multi/warnings.h
call = \
	call/call_record.c call/call_record.h call/calls.c call/calls.h call/calls_fd.c \
	call/calls_fd.h call/client.c call/reply.c call/server.c
packets = packets/packet_reader.c packets/packet_writer.c packets/store.c packets/store.h
include $(srcdir)/batch/sources.am
drive = \
	drive/ahead.c drive/ahead.h drive/delivery.h drive/drive.c drive/expected.c drive/expected.h \
	drive/feed.c drive/feed.h drive/graph.c drive/graph.h drive/runs.c drive/runs.h

lib_LTLIBRARIES = libgpuring.la
libgpuring_la_SOURCES = $(base) $(protocol) $(frame) $(history) $(cuda) $(discovery) $(ring) \
	$(wait) $(member) $(follow) $(multi) $(batch) $(drive) $(call) $(packets)
libgpuring_la_LDFLAGS = -version-info 3:0:3 -Wl,--version-script=$(srcdir)/libgpuring.map
EXTRA_libgpuring_la_DEPENDENCIES = libgpuring.map

# For tests: internal symbols are reachable, and each step in test_steps.h calls gpuring_test_step().
noinst_LTLIBRARIES = libgpuring-steps.la
libgpuring_steps_la_SOURCES = $(libgpuring_la_SOURCES)
libgpuring_steps_la_CPPFLAGS = $(AM_CPPFLAGS) -DGPURING_TEST_STEPS

batch/run_on_gpu.lo batch/libgpuring_steps_la-run_on_gpu.lo: batch/kernel.ptx
batch/run_boxes.lo batch/libgpuring_steps_la-run_boxes.lo: batch/boxes.ptx
drive/graph.lo drive/libgpuring_steps_la-graph.lo: drive/delivery.ptx

pkgconfig_DATA = gpuring.pc
EXTRA_DIST = libgpuring.map batch/kernel.cu batch/kernel.ptx batch/make-ptx
EXTRA_DIST += batch/boxes.cu batch/boxes.ptx drive/delivery.cu drive/delivery.ptx
