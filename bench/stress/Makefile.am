AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/bench -I$(top_srcdir)/src
AM_CFLAGS = $(GPURING_CFLAGS)

bin_PROGRAMS = gpuring-stress
gpuring_stress_SOURCES = \
	audit.c audit.h auditor.c auditor.h consume.c consume.h endings.c endings.h growth.c \
	growth.h lane.c lane.h leaks.c leaks.h ledger.c ledger.h main.c member.h member_loop.c \
	member_loop.h plan.c plan.h process.c process.h produce.c produce.h random.c random.h \
	recovery.c recovery.h round.c round.h settings.c settings.h supervisor.c supervisor.h \
	driving.c driving.h tally.c tally.h
gpuring_stress_LDADD = $(top_builddir)/bench/kit/libkit.la \
	$(top_builddir)/src/toolkit/libtoolkit.la $(top_builddir)/src/media/libmedia.la \
	$(top_builddir)/src/lib/libgpuring.la

TESTS = check.sh check-gpu.sh
EXTRA_DIST = $(TESTS)
