dnl The CMake package, and the tests of gpuring.hpp. Only those tests need a C++ compiler.
AC_DEFUN([GPURING_CPP], [
AC_CHECK_SIZEOF([void *])
AC_SUBST([POINTER_SIZE], [$ac_cv_sizeof_void_p])

AC_CACHE_CHECK([whether $CXX builds C++17], [gpuring_cv_cxx17], [
    AC_LANG_PUSH([C++])
    gpuring_saved_flags=$CXXFLAGS
    CXXFLAGS="-std=c++17 $CXXFLAGS"
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <optional>]], [[return *std::optional(0);]])],
                   [gpuring_cv_cxx17=yes], [gpuring_cv_cxx17=no])
    CXXFLAGS=$gpuring_saved_flags
    AC_LANG_POP([C++])
])
AM_CONDITIONAL([HAVE_CXX17], [test "$gpuring_cv_cxx17" = yes])

GPURING_CXXFLAGS="-std=c++17 -pthread -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla"
GPURING_NVCCFLAGS="-Xcompiler -Wall,-Wextra,-Wshadow"
AS_IF([test "x$enable_werror" = xyes], [
    GPURING_CXXFLAGS="$GPURING_CXXFLAGS -Werror"
    GPURING_NVCCFLAGS="$GPURING_NVCCFLAGS,-Werror -Werror all-warnings"])
AC_SUBST([GPURING_CXXFLAGS])
AC_SUBST([GPURING_NVCCFLAGS])

AC_CONFIG_FILES([src/cmake/Makefile tests/cpp/Makefile])
])
