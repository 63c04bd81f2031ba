AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(srcdir)/kit $(ICEORYX_CPPFLAGS)
AM_CFLAGS = $(GPURING_CFLAGS)

bin_PROGRAMS = gpuring-bench
gpuring_bench_SOURCES = \
	board.c board.h compare.c cpu.c cpu.h endurance.c kernels.h main.c method.c method.h \
	method-host.c method-iceoryx.c method-ipc.c method-ring.c method-value.c overhead.c \
	pool.c pool.h report.c report.h samples.c scenario.h scenarios.c switches.c \
	trial.c trial.h worker.c worker.h
nodist_gpuring_bench_SOURCES = kernels-ptx.c
gpuring_bench_LDADD = kit/libkit.la $(top_builddir)/src/lib/libgpuring.la -lm

kernels-ptx.c: kernels.ptx
	$(AM_V_GEN){ echo 'const char bench_ptx[] = {' && \
	    od -An -v -tu1 $(srcdir)/kernels.ptx | sed 's/[0-9][0-9]*/&,/g' && \
	    echo '0};'; } > $@.tmp && mv $@.tmp $@

EXTRA_DIST = chart.py kernels.ptx results.py targets.py
CLEANFILES = kernels-ptx.c
