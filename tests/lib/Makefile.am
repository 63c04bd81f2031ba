AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/bench/kit -I$(top_srcdir)/tests/fake-cuda \
	-I$(top_srcdir)/src/lib
AM_CFLAGS = $(GPURING_CFLAGS) $(CHECK_CFLAGS)
AM_LDFLAGS = -no-install

# Each topic is one source file. These run on host memory, on the test driver and on a real GPU.
TOPICS = frames slots readers workers stages mixes random_operations early endings waiting polling context \
	copies inspection options discovery death containers users resources fork_and_signals versions threads \
	crashes durable extras for_gpu following manners parts producers replacing scale observers rules growth counting \
	history origins sets_sharing \
	calls calls_deaths \
	sets sets_events sets_finding sets_matching sets_waiting
CUDA_TOPICS = $(TOPICS) ordering identity drive drive_inputs
HOST_TOPICS = $(TOPICS) packets descriptions protocol traps

if HAVE_CHECK
check_LIBRARIES = libharness.a
check_PROGRAMS = conformance crashes protocol spin_policy cadence
TESTS = $(HOST_TOPICS:=.host.test) $(CUDA_TOPICS:=.driver.test) $(CUDA_TOPICS:=.gpu.test) spin_policy cadence
endif

libharness_a_SOURCES = harness/actions.c harness/frames.c harness/harness.h harness/member.c \
	harness/driving.c harness/driving.h harness/peer.c harness/runner.c harness/system.c
harness = libharness.a $(top_builddir)/bench/kit/libkit.la

conformance_SOURCES = drive.c drive_inputs.c \
	containers.c context.c copies.c death.c descriptions.c discovery.c early.c endings.c \
	fork_and_signals.c frames.c identity.c inspection.c mixes.c options.c ordering.c polling.c \
	random_operations.c readers.c resources.c slots.c stages.c threads.c users.c versions.c waiting.c \
	workers.c durable.c extras.c for_gpu.c following.c manners.c parts.c producers.c replacing.c scale.c \
	counting.c growth.c observers.c rules.c traps.c sets.c sets.h sets_events.c sets_finding.c \
	history.c origins.c packets.c sets_sharing.c \
	calls.c calls.h calls_deaths.c calls_harness.c \
	sets_harness.c sets_matching.c sets_waiting.c
conformance_LDADD = $(harness) $(top_builddir)/src/lib/libgpuring.la $(CHECK_LIBS)

# These two take the build of the library that reports each step of the protocol.
crashes_SOURCES = crashes.c faults.c harness/halting.c harness/halting.h offers.c races.c
crashes_LDADD = $(harness) $(top_builddir)/src/lib/libgpuring-steps.la $(CHECK_LIBS)
protocol_LDADD = $(crashes_LDADD)
spin_policy_LDADD = $(top_builddir)/src/lib/libgpuring-steps.la $(CHECK_LIBS)
cadence_LDADD = $(spin_policy_LDADD)

TEST_LOG_COMPILER = $(srcdir)/run-topic.sh
$(filter %.test,$(TESTS)):
	@touch $@

# The tests that mean most in a build with -fsanitize=thread.
THREAD_TESTS = history.host.test \
	drive.driver.test protocol.host.test threads.host.test threads.driver.test following.host.test growth.host.test \
	polling.host.test sets_events.host.test sets_finding.host.test sets_waiting.host.test calls.host.test
check-threads:
	$(MAKE) $(AM_MAKEFLAGS) check TESTS='$(THREAD_TESTS)'
.PHONY: check-threads

EXTRA_DIST = run-topic.sh
CLEANFILES = *.test
