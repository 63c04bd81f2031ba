SUBDIRS = examples

# ../Makefile.am installs the Markdown pages.
dist_man1_MANS = $(wildcard $(srcdir)/man/*.1)
man7_MANS = api/gpuring.7
EXTRA_DIST = man/api.awk man/gpuring.7.in

headers = $(addprefix $(top_srcdir)/include/,gpuring.h gpuring_desc.h gpuring_ring.h \
	gpuring_inspect.h gpuring_set.h gpuring_batch.h gpuring_drive.h gpuring_call.h \
	gpuring_packets.h)

# One run writes gpuring.7, and a section 3 page for each call and type.
api/gpuring.7: $(headers) man/gpuring.7.in man/api.awk
	$(AM_V_GEN)rm -rf api && $(MKDIR_P) api && \
	$(AWK) -v out=api -v version=$(PACKAGE_VERSION) -f $(srcdir)/man/api.awk \
		$(headers) $(srcdir)/man/gpuring.7.in

all-local: api/gpuring.7

install-data-local: api/gpuring.7
	$(MKDIR_P) "$(DESTDIR)$(mandir)/man3"
	$(INSTALL_DATA) api/*.3 "$(DESTDIR)$(mandir)/man3"

uninstall-local: api/gpuring.7
	for page in api/*.3; do rm -f "$(DESTDIR)$(mandir)/man3/$${page#api/}"; done

clean-local:
	rm -rf api

.DELETE_ON_ERROR:
