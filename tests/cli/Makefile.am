AM_CPPFLAGS = $(GPURING_CPPFLAGS)
AM_CFLAGS = $(GPURING_CFLAGS)

check_PROGRAMS = peer
peer_LDADD = $(top_builddir)/src/lib/libgpuring.la

check_PROGRAMS += frame_log
frame_log_LDADD = $(top_builddir)/src/lib/libgpuring.la

check_PROGRAMS += step
step_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/bench/kit
step_LDADD = $(top_builddir)/bench/kit/libkit.la $(top_builddir)/src/lib/libgpuring.la

# The -rpath makes libtool build a shared object, which is never installed.
check_LTLIBRARIES = fake_webcam.la
fake_webcam_la_LDFLAGS = -module -avoid-version -rpath /nowhere
check_LTLIBRARIES += slow_lookup.la
slow_lookup_la_LDFLAGS = $(fake_webcam_la_LDFLAGS)
check_LTLIBRARIES += slow_close.la
slow_close_la_LDFLAGS = $(fake_webcam_la_LDFLAGS)
check_LTLIBRARIES += slow_sync.la
slow_sync_la_LDFLAGS = $(fake_webcam_la_LDFLAGS)
if HAVE_VULKAN
check_LTLIBRARIES += libvulkan.la
libvulkan_la_SOURCES = fake_vulkan.c
libvulkan_la_CPPFLAGS = $(AM_CPPFLAGS) $(FFMPEG_CFLAGS)
libvulkan_la_LDFLAGS = -version-info 1 -rpath /nowhere
endif

TESTS = run.sh
AM_TESTS_ENVIRONMENT = export PYTHON='$(PYTHON)' BUILD='$(abs_top_builddir)';

EXTRA_DIST = run.sh conftest.py frames.py harness.py \
	test_bad_input.py test_camera.py test_completion.py test_endings.py test_ffmpeg.py \
	test_formats.py test_inspect.py test_memory.py test_selfcheck.py test_sharing.py test_usage.py \
	test_groups.py test_replacement.py test_stalled_log.py
EXTRA_DIST += grey_camera.py outages.py test_camera_list.py test_camera_log.py test_cameras.py
EXTRA_DIST += inputs.py mock_cameras.py test_file_input.py test_live_input.py
EXTRA_DIST += test_counting.py test_growth.py test_output_files.py test_passwords.py
EXTRA_DIST += chromium.py clips.py clip_trials.py test_clips.py
EXTRA_DIST += perfetto.py steps.py test_trace.py test_why.py
EXTRA_DIST += test_snapshot_age.py test_video_files.py test_vulkan.py test_y4m_tags.py
EXTRA_DIST += test_camera_quirks.py test_photos.py
