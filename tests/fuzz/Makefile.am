# The targets need clang's instrumentation, so they do not use $(CC) or the library's objects.
AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/src/lib -I$(top_srcdir)/src
AM_CPPFLAGS += -DGR_LIBRARY_SOURCE='"$(top_srcdir)/src/lib"'
fuzz_compile = $(FUZZ_CC) $(AM_CPPFLAGS) $(GPURING_CFLAGS) -g -O1 -fno-sanitize-recover=all

targets = fuzz-control fuzz-handshake fuzz-y4m
if HAVE_LIBFUZZER
check_DATA = $(targets)
endif

# The built library stands for all of its sources.
library.o: $(top_builddir)/src/lib/libgpuring.la
	$(AM_V_GEN)for file in $(top_srcdir)/src/lib/*/*.c; do \
	    $(fuzz_compile) -fsanitize=fuzzer-no-link,address,undefined -c "$$file" \
	        -o "part-$$(basename "$$file" .c).o" || exit; \
	done && $(LD) -r part-*.o -o $@ && rm part-*.o

fuzz_link = $(AM_V_GEN)$(fuzz_compile) -fsanitize=fuzzer,address,undefined -o $@ library.o $(LIBS)
y4m_sources = $(top_srcdir)/src/media/y4m_header.c $(top_srcdir)/src/media/y4m_reader.c

fuzz-control: control.c fuzz.h library.o
	$(fuzz_link) $(srcdir)/control.c

fuzz-handshake: handshake.c fuzz.h library.o
	$(fuzz_link) $(srcdir)/handshake.c

fuzz-y4m: y4m.c fuzz.h library.o $(y4m_sources)
	$(fuzz_link) $(srcdir)/y4m.c $(y4m_sources)

TESTS = check.sh
EXTRA_DIST = check.sh control.c fuzz.h handshake.c y4m.c y4m.dict
CLEANFILES = $(targets) library.o part-*.o crash-* leak-* timeout-*
