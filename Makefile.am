ACLOCAL_AMFLAGS = -I m4

SUBDIRS = src/lib src/cmake bench/kit tests/fake-cuda src/media src/toolkit src/carry
SUBDIRS += src/recording src/cli src/serve src/bridge src/gstreamer bench bench/bridge bench/calls bench/stress
SUBDIRS += tests/lib tests/batch tests/cpp tests/recording tests/serve tests/bridge
SUBDIRS += doc tests/media tests/cli tests/gstreamer tests/bench tests/install
SUBDIRS += src/python tests/python tests/pipeline
SUBDIRS += tests/model tests/fuzz

include_HEADERS = $(addprefix include/gpuring,.h _desc.h _ring.h _inspect.h _set.h _batch.h _drive.h _call.h \
	_packets.h)
include_HEADERS += $(addprefix include/gpuring,.hpp _frame.hpp _ring.hpp _set.hpp _batch.hpp \
	_call.hpp _drive.hpp _scope.hpp)
noinst_HEADERS = include/private/cuda_api.h

# The manual and all that it links to keep their places in the tree, so that its links work.
manual = README.md NEWS include/*.h include/*.hpp $(addprefix doc/,*.md *.svg *.png) \
	$(addprefix doc/examples/,*.md *.c *.cu *.h *.sh python/*.py)
nobase_dist_doc_DATA = $(patsubst $(srcdir)/%,%,$(wildcard $(addprefix $(srcdir)/,$(manual))))

EXTRA_DIST = quickstart .ci/check .ci/gstreamer .ci/lint .ci/packages .ci/run .clang-format .clang-tidy .gitattributes .gitignore
EXTRA_DIST += .ci/browser .ci/cycles .ci/conda .ci/ffmpeg .ci/layers .ci/tidy-cuda.h .ci/wheels tests/conftest.py tests/pytest.ini tests/tally tests/tap.sh
EXTRA_DIST += .ci/bundle tests/wheel/conftest.py tests/wheel/service.py tests/wheel/test_wheel.py
EXTRA_DIST += pyproject.toml setup.py MANIFEST.in bench/scripts/handoff.py tests/gpu/pack tests/gpu/run
EXTRA_DIST += bench/recording/history_cost.py bench/recording/ring_cost.py bench/recording/video_cost.py bench/recording/write_rate.py tests/gpu/make-clips tests/gpu/small-ffmpeg tests/gpu/test_decode.py tests/gpu/test_camera_kills.py
EXTRA_DIST += $(addprefix tests/compat/,conftest.py programs.py releases.py releases.toml \
	old_values.c python_examples.py test_abi.py test_binaries.py test_refusal.py test_sources.py)
