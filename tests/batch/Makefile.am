AM_TESTS_ENVIRONMENT = export PYTHON='$(PYTHON)' GPURING_BUILD='$(abs_top_builddir)';
TESTS = on-test-driver.sh on-gpu.sh
EXTRA_DIST = $(TESTS) run.sh conftest.py library.py pictures.py reference.py test_calls.py \
	test_cuts.py test_ffmpeg.py test_light.py test_ordering.py test_peers.py test_pictures.py zimg.py
