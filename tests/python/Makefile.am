AM_CPPFLAGS = $(GPURING_CPPFLAGS)
AM_CFLAGS = $(GPURING_CFLAGS)

check_PROGRAMS = relay_parts
relay_parts_LDADD = $(top_builddir)/src/lib/libgpuring.la

TESTS = on-test-driver.sh on-gpu.sh
AM_TESTS_ENVIRONMENT = export PYTHON='$(PYTHON)' GPURING_BUILD='$(abs_top_builddir)';

EXTRA_DIST = $(TESTS) run.sh conftest.py driver.py helpers.py test_asyncio.py \
	loader_data.py test_loader.py \
	test_descriptions.py test_frameworks.py test_install.py test_lifetime.py test_processes.py \
	test_programs.py test_publish.py test_readers.py test_rings.py test_streams.py \
	test_capture.py test_endings.py test_follow.py test_gpu_arrays.py test_groups.py \
	test_batches.py test_interrupts.py test_models.py test_sets.py test_sharing.py \
	test_calls.py test_clips.py test_demo.py test_drive.py \
	test_origins.py test_second_model.py \
	test_growth.py test_inspect.py test_parts.py test_passing.py test_waiting.py
