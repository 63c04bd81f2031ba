TESTS = run.sh
AM_TESTS_ENVIRONMENT = export PYTHON='$(PYTHON)' GPURING_BUILD='$(abs_top_builddir)' \
	GPURING_VERSION='$(PACKAGE_VERSION)';

EXTRA_DIST = run.sh abi.py abi.txt conftest.py test_install.py test_interface.py test_readme.py \
	outside/CMakeLists.txt outside/round-trip.cpp
