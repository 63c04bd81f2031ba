AM_CPPFLAGS = $(GPURING_CPPFLAGS)
AM_CFLAGS = $(GPURING_CFLAGS)

check_PROGRAMS = frames member
LDADD = $(top_builddir)/src/lib/libgpuring.la

TESTS = run.sh
AM_TESTS_ENVIRONMENT = export PYTHON='$(PYTHON)' BUILD='$(abs_top_builddir)';

EXTRA_DIST = run.sh browser.py conftest.py server.py test_http.py test_metrics.py test_previews.py \
	frames.py test_results.py test_token.py
