AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/bench
AM_CFLAGS = $(GPURING_CFLAGS)

noinst_LTLIBRARIES = libkit.la
libkit_la_SOURCES = cpu.c cpu.h error.c internal.h kit.h open.c resources.c work.c
nodist_libkit_la_SOURCES = kernels-ptx.c

kernels-ptx.c: kernels.ptx
	$(AM_V_GEN){ echo 'const char kit_ptx[] = {' && \
	    od -An -v -tu1 $(srcdir)/kernels.ptx | sed 's/[0-9][0-9]*/&,/g' && \
	    echo '0};'; } > $@.tmp && mv $@.tmp $@

EXTRA_DIST = kernels.ptx
CLEANFILES = kernels-ptx.c
