# SECURE_LIBRARY(NAME, option, pkg-config module, -l flags, header, function, Debian package, need)
#
# Finds a library, under --with-option=PREFIX if one is given. need is
# "required" or "optional". Sets NAME_CFLAGS, NAME_LIBS, have_NAME and
# summary_NAME, and defines HAVE_NAME.
AC_DEFUN([SECURE_LIBRARY], [
AC_ARG_WITH([$2],
  [AS_HELP_STRING([--with-$2@<:@=PREFIX@:>@], [where $2 is installed ($8)])],
  [secure_with=$withval], [secure_with=auto])
have_$1=no
$1_CFLAGS=
$1_LIBS=
AS_CASE([$secure_with],
  [no], [],
  [yes|auto], [
    $1_LIBS="$4"
    AS_IF([$PKG_CONFIG --exists "$3"], [
      $1_CFLAGS=`$PKG_CONFIG --cflags "$3"`
      $1_LIBS="`$PKG_CONFIG --libs-only-L "$3"` $4"])],
  [
    secure_libdir=$secure_with/lib
    test -d "$secure_libdir" || secure_libdir=$secure_with/lib64
    $1_CFLAGS="-I$secure_with/include"
    $1_LIBS="-L$secure_libdir $4"])

# libmpi must find the library at run time without the user's help.
for secure_flag in $$1_LIBS; do
  AS_CASE([$secure_flag], [-L*], [$1_LIBS="$$1_LIBS -Wl,-rpath,${secure_flag@%:@-L}"])
done
$1_CFLAGS=`echo " $$1_CFLAGS" | sed 's| -I/usr/include$||; s| -I| -isystem |g'`

AS_IF([test "$secure_with" != no], [
  AC_MSG_CHECKING([for $2])
  secure_save_CPPFLAGS=$CPPFLAGS
  secure_save_LIBS=$LIBS
  CPPFLAGS="$$1_CFLAGS $CPPFLAGS"
  LIBS="$$1_LIBS $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([@%:@include <$5>], [auto *volatile f = &$6; return !f;])],
    [have_$1=yes])
  CPPFLAGS=$secure_save_CPPFLAGS
  LIBS=$secure_save_LIBS
  AC_MSG_RESULT([$have_$1])])

AS_IF([test "$have_$1" = yes], [
  summary_$1=yes
  AC_DEFINE([HAVE_$1], [1], [Define if $2 is available.])
], [
  $1_CFLAGS=
  $1_LIBS=
  summary_$1="no (install $7)"
  AS_CASE([$8:$secure_with],
    [optional:no], [summary_$1="no (--without-$2)"],
    [optional:auto], [],
    [SECURE_MISSING([$2], [$7], [--with-$2=PREFIX])])])
AC_SUBST([$1_CFLAGS])
AC_SUBST([$1_LIBS])
])

# SECURE_LOADED_LIBRARY(NAME, option, pkg-config module, -l flags, header, function, Debian package, need)
#
# A library that is loaded only when a job needs it, so other hosts need not have it.
# Also defines NAME_FOLDER: where it is, with a slash, or nothing for the loader's own folders.
AC_DEFUN([SECURE_LOADED_LIBRARY], [
SECURE_LIBRARY([$1], [$2], [$3], [$4], [$5], [$6], [$7], [$8])
secure_libdir=
for secure_flag in $$1_LIBS; do
  AS_CASE([$secure_flag], [-L*], [secure_libdir=${secure_flag@%:@-L}/; break])
done
AC_DEFINE_UNQUOTED([$1_FOLDER], ["$secure_libdir"], [Where $2's library is.])
])

# SECURE_MISSING(what, Debian package, [alternative])
# Notes something that the build needs, so that all are reported at once.
AC_DEFUN([SECURE_MISSING], [secure_missing="$secure_missing
  $1: install the package $2[]m4_ifval([$3], [, or pass $3])"])

AC_DEFUN([SECURE_STOP_IF_MISSING], [
AS_IF([test -n "$secure_missing"],
  [AC_MSG_ERROR([the build needs these (the package names are Debian's):$secure_missing])])])
