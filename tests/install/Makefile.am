TESTS = run.sh
AM_TESTS_ENVIRONMENT = export PYTHON='$(PYTHON)' GPURING_BUILD='$(abs_top_builddir)' \
	GPURING_VERSION='$(PACKAGE_VERSION)';

EXTRA_DIST = run.sh on-gpu.sh abi.py abi.txt conftest.py snippets.py test_cmake.py test_cpp.py \
	test_install.py test_interface.py test_readme.py readme_cuda.py outside/CMakeLists.txt outside/round-trip.cpp \
	links.py test_links.py outside-c/CMakeLists.txt outside-c/version.c \
	outside-cuda/CMakeLists.txt outside-cuda/run.sh outside-cuda/samples.cu
