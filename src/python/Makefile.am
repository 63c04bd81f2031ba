# Users install the package with pip. For the tests, it is put together in site/, on this build's
# library.
package = $(addprefix gpuring/,__init__.py _array.py _batch.py _borrow.py _consumer.py \
	_convert.py _desc.py _drive.py _errors.py _exit.py _frame.py _inspect.py _member.py _native.pyi \
	_label.py _tool.py __main__.py \
	_opening.py _options.py _producer.py _ring.py _set.py _source.py _target.py _typing.py _view.py \
	_client.py _server.py \
	_clip.py _packets.py _batches.py _cuts.py _find.py \
	_wait.py _worker.py _writable.py py.typed \
	torch.py _loader_copier.py _loader_pickle.py _loader_receiver.py _loader_sender.py \
	_loader_spawn.py)

EXTRA_DIST = $(package) native/exports.map
EXTRA_DIST += $(addprefix pip_build/,__init__.py libraries.py makefile.py prefix.py targets.py)

if HAVE_PYTHON_HEADERS
AM_CPPFLAGS = $(GPURING_CPPFLAGS) -isystem $(PYTHON_INCLUDE)
AM_CFLAGS = $(GPURING_CFLAGS)

# -rpath makes libtool build a shared library, although it is never installed.
check_LTLIBRARIES = _native.la
_native_la_SOURCES = native/base.c native/base.h native/batch.c native/batch.h native/converter.c \
	native/desc.c native/desc.h native/dlpack.h native/exchange.c native/exit.c native/exit.h \
	native/export.c native/facts.c native/facts.h native/hold.c native/hold.h native/inspect.c \
	native/loop.c native/member.c native/member.h native/module.c native/ring.c native/ring.h \
	native/ring_member.c native/room.c native/room.h native/set.c native/set.h native/source.c \
	native/find.c native/packets.c native/origin.c native/origin.h \
	native/client.c native/server.c native/drive.c native/drive.h native/wait.c native/wait.h
_native_la_LIBADD = $(top_builddir)/src/lib/libgpuring.la
_native_la_LDFLAGS = -module -avoid-version -shared -rpath /nonexistent \
	-Wl,--version-script=$(srcdir)/native/exports.map

check_DATA = site/gpuring/_native.so
site/gpuring/_native.so: _native.la $(package)
	$(AM_V_GEN)rm -rf site && $(MKDIR_P) site/gpuring && \
	cp $(addprefix $(srcdir)/,$(package)) .libs/_native.so site/gpuring
endif

clean-local:
	rm -rf site
