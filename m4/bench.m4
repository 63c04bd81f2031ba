dnl gpuring-bench. It loads iceoryx at run time, so only the headers are looked for.
AC_DEFUN([GPURING_BENCH], [
AC_ARG_WITH([iceoryx],
    [AS_HELP_STRING([--with-iceoryx@<:@=DIR@:>@],
        [compare with iceoryx 2, whose headers are in DIR @<:@default: if found@:>@])],
    [], [with_iceoryx=check])
AC_MSG_CHECKING([for iceoryx's C binding])
iceoryx_dir=no
AS_CASE([$with_iceoryx],
    [no], [],
    [yes|check], [
        for dir in /usr/include/iceoryx/v2.* /usr/local/include/iceoryx/v2.*; do
            test -f "$dir/iceoryx_binding_c/runtime.h" && iceoryx_dir=$dir
        done],
    [test -f "$with_iceoryx/iceoryx_binding_c/runtime.h" && iceoryx_dir=$with_iceoryx])
AC_MSG_RESULT([$iceoryx_dir])
AS_IF([test "$iceoryx_dir" != no],
    [ICEORYX_CPPFLAGS="-DHAVE_ICEORYX -isystem$iceoryx_dir"],
    [test "$with_iceoryx" != no && test "$with_iceoryx" != check],
    [AC_MSG_ERROR([--with-iceoryx was given, but iceoryx_binding_c/runtime.h was not found])])
AC_SUBST([ICEORYX_CPPFLAGS])
AC_CONFIG_FILES([bench/Makefile tests/bench/Makefile])
])
