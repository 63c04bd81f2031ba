AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/bench/kit
AM_CXXFLAGS = $(GPURING_CXXFLAGS) $(CHECK_CFLAGS)
AM_LDFLAGS = -no-install

if HAVE_CHECK
if HAVE_CXX17
check_PROGRAMS = wrappers
endif
endif
wrappers_SOURCES = batches.cpp calls.cpp failures.cpp fixture.hpp frames.cpp main.cpp sets.cpp
wrappers_LDADD = $(top_builddir)/bench/kit/libkit.la $(top_builddir)/src/lib/libgpuring.la \
	$(CHECK_LIBS)

TESTS = wrappers.host.test wrappers.driver.test wrappers.gpu.test
TEST_LOG_COMPILER = $(srcdir)/run.sh
$(filter %.test,$(TESTS)):
	@touch $@

EXTRA_DIST = run.sh .clang-tidy
CLEANFILES = *.test
