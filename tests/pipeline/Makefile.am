TESTS = run.sh
AM_TESTS_ENVIRONMENT = export PYTHON='$(PYTHON)' BUILD='$(abs_top_builddir)';

EXTRA_DIST = run.sh conftest.py member.py members.py test_chaos.py test_growth.py
