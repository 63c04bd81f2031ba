cmakedir = $(libdir)/cmake/gpuring
package_files = gpuring-config.cmake gpuring-config-version.cmake
EXTRA_DIST = $(package_files:=.in)

# Filled in while installing, since `make install` may be given other directories. libtool's dlname
# is the soname, or empty when there is no shared library.
install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(cmakedir)"
	. $(top_builddir)/src/lib/libgpuring.la && for file in $(package_files); do \
		sed -e 's|%libdir%|$(libdir)|' -e 's|%includedir%|$(includedir)|' \
			-e 's|%cmakedir%|$(cmakedir)|' -e "s|%soname%|$$dlname|" -e 's|%libs%|$(LIBS)|' \
			-e 's|%version%|$(PACKAGE_VERSION)|' -e 's|%pointer_size%|$(POINTER_SIZE)|' \
			"$(srcdir)/$$file.in" >"$(DESTDIR)$(cmakedir)/$$file" && \
		chmod 644 "$(DESTDIR)$(cmakedir)/$$file" || exit; \
	done

uninstall-local:
	for file in $(package_files); do rm -f "$(DESTDIR)$(cmakedir)/$$file"; done
