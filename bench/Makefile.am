AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/bench -I$(top_srcdir)/src $(ICEORYX_CPPFLAGS)
AM_CFLAGS = $(GPURING_CFLAGS)

bin_PROGRAMS = gpuring-bench
dist_bin_SCRIPTS = scripts/gpuring-bench-decode
gpuring_bench_SOURCES = main.c \
	scenarios/batch.c scenarios/batch.h \
	scenarios/cameras.c scenarios/cameras.h \
	scenarios/compare.c scenarios/compare.h \
	scenarios/decode.c scenarios/decode.h \
	scenarios/endurance.c scenarios/endurance.h \
	scenarios/growth.c scenarios/growth.h \
	scenarios/many_rings.c scenarios/many_rings.h \
	scenarios/overhead.c scenarios/overhead.h \
	scenarios/scale.c scenarios/scale.h \
	scenarios/scenarios.c scenarios/scenarios.h \
	scenarios/switches.c scenarios/switches.h \
	scenarios/trial.c scenarios/trial.h \
	methods/method.c methods/method.h \
	methods/cuda_ipc.c methods/host.c methods/iceoryx.c methods/ring.c methods/write_value.c \
	runner/children.c runner/children.h \
	runner/cpu.c runner/cpu.h \
	runner/kernels.h \
	runner/pool.c runner/pool.h \
	runner/report.c runner/report.h runner/samples.c \
	runner/settings.c runner/settings.h \
	runner/shared_state.c runner/shared_state.h \
	runner/usage.c runner/usage.h \
	runner/worker.c runner/worker.h
nodist_gpuring_bench_SOURCES = kernels-ptx.c
gpuring_bench_LDADD = kit/libkit.la $(top_builddir)/src/toolkit/libtoolkit.la \
	$(top_builddir)/src/media/libmedia.la $(top_builddir)/src/lib/libgpuring.la -lm

kernels-ptx.c: runner/kernels.ptx
	$(AM_V_GEN){ echo 'const char bench_ptx[] = {' && \
	    od -An -v -tu1 $(srcdir)/runner/kernels.ptx | sed 's/[0-9][0-9]*/&,/g' && \
	    echo '0};'; } > $@.tmp && mv $@.tmp $@

EXTRA_DIST = runner/kernels.ptx scripts/chart.py scripts/nvidia_decoder.py \
	scripts/batch.py scripts/call_times.py scripts/holomq.py scripts/loader.py scripts/parts.py \
	$(addprefix scripts/service/,common.py compare.py feed.py on_gpuring.py rivals.py)
CLEANFILES = kernels-ptx.c
