AC_PREREQ([2.69])
AC_INIT([gpuring], [0.3.0])
AC_CONFIG_SRCDIR([include/gpuring.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
GPURING_CFLAGS="-std=c11 -pthread -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes"
GPURING_CFLAGS="$GPURING_CFLAGS -Wmissing-prototypes -Wundef -Wvla"
AS_IF([test "x$enable_werror" = xyes], [GPURING_CFLAGS="$GPURING_CFLAGS -Werror"])
AC_SUBST([GPURING_CFLAGS])
AC_SUBST([GPURING_CPPFLAGS], ['-D_GNU_SOURCE -I$(top_srcdir)/include'])

dnl Before glibc 2.34, dlopen and shm_open lie outside libc.so.
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([shm_open], [rt])

PKG_CHECK_MODULES([CHECK], [check >= 0.15], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])
GPURING_PYTHON
GPURING_PROOF
GPURING_CLI
GPURING_RECORDING
GPURING_SERVE
GPURING_BRIDGE
GPURING_GSTREAMER
GPURING_BENCH
GPURING_SHIP
GPURING_TESTS
GPURING_CPP

AC_CONFIG_FILES([Makefile src/lib/Makefile src/lib/gpuring.pc])
AC_OUTPUT
GPURING_SUMMARY
