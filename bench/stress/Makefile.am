AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/bench
AM_CFLAGS = $(GPURING_CFLAGS)

bin_PROGRAMS = gpuring-stress
gpuring_stress_SOURCES = audit.c auditor.c consume.c endings.c lane.c leaks.c ledger.h main.c \
	member.c member.h plan.c plan.h process.c produce.c random.c recovery.c round.c settings.c \
	stress.h supervisor.c supervisor.h tally.c
gpuring_stress_LDADD = $(top_builddir)/bench/kit/libkit.la $(top_builddir)/src/lib/libgpuring.la

TESTS = check.sh check-gpu.sh
EXTRA_DIST = $(TESTS)
