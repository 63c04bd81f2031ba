# Users install the package with pip. For the tests, it is put together in site/, on this build's
# library.
package = gpuring/__init__.py gpuring/_batch.py gpuring/_borrow.py gpuring/_consumer.py \
	gpuring/_convert.py gpuring/_desc.py gpuring/_errors.py gpuring/_exit.py \
	gpuring/_frame.py gpuring/_member.py gpuring/_native.pyi gpuring/_producer.py \
	gpuring/_ring.py gpuring/_set.py gpuring/_set_wait.py \
	gpuring/_target.py gpuring/_view.py gpuring/_wait.py gpuring/py.typed

EXTRA_DIST = $(package) native/exports.map

if HAVE_PYTHON_HEADERS
AM_CPPFLAGS = $(GPURING_CPPFLAGS) -isystem $(PYTHON_INCLUDE)
AM_CFLAGS = $(GPURING_CFLAGS)

# -rpath makes libtool build a shared library, although it is never installed.
check_LTLIBRARIES = _native.la
_native_la_SOURCES = native/batch.c native/converter.c \
	native/desc.c native/dlpack.h native/exit.c native/export.c native/hold.c \
	native/member.c native/module.c native/native.h native/ring.c native/set.c \
	native/source.c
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
