# Finds AEGIS in the libsodium that SECURE_LIBRARY found, or else gets the source of a later one.
# Sets summary_AEGIS and SODIUM_TARBALL, and defines HAVE_AEGIS and AEGIS_IS_PRIVATE.
AC_DEFUN([SECURE_AEGIS], [
AC_ARG_WITH([libsodium-source],
  [AS_HELP_STRING([--with-libsodium-source=TARBALL],
    [libsodium's source, for AEGIS if the system's lacks it; --without builds none])])
AC_CHECK_TOOL([OBJCOPY], [objcopy], [objcopy])
SODIUM_VERSION=`"$srcdir/maint/fetch-source" libsodium --version`
SODIUM_TARBALL=
secure_save_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$SODIUM_CFLAGS $CPPFLAGS"
AC_CHECK_DECL([crypto_aead_aegis256_encrypt_detached], [summary_AEGIS="yes, from libsodium"],
  [summary_AEGIS=], [@%:@include <sodium.h>])
CPPFLAGS=$secure_save_CPPFLAGS

AS_IF([test -z "$summary_AEGIS"], [
  AS_CASE([$with_libsodium_source],
    [no], [summary_AEGIS="no (--without-libsodium-source)"],
    [''|yes], [
      # A release's tarball has it inside.
      secure_source=$srcdir/src/libsodium/libsodium-$SODIUM_VERSION.tarball
      test -f "$secure_source" || secure_source=libsodium-$SODIUM_VERSION.tarball
      AS_IF([test -f "$secure_source" || "$srcdir/maint/fetch-source" libsodium "$secure_source"],
        [SODIUM_TARBALL=`realpath "$secure_source"`],
        [summary_AEGIS="no (libsodium is too old, and the source of $SODIUM_VERSION cannot be had)"])],
    [SODIUM_TARBALL=`realpath -m "$with_libsodium_source"`])])
AS_IF([test -n "$SODIUM_TARBALL"], [
  AS_IF(["$srcdir/maint/fetch-source" libsodium --verify "$SODIUM_TARBALL"], [],
    [AC_MSG_ERROR([--with-libsodium-source needs the pinned libsodium tarball])])
  summary_AEGIS="yes, from a private libsodium $SODIUM_VERSION"
  AC_DEFINE([AEGIS_IS_PRIVATE], [1], [Define if AEGIS comes from our own build of libsodium.])])
AS_CASE([$summary_AEGIS],
  [yes*], [AC_DEFINE([HAVE_AEGIS], [1], [Define if there is a libsodium that has AEGIS.])],
  [AC_MSG_WARN([the build goes on without AEGIS, the fastest cipher: $summary_AEGIS])])
AC_SUBST([SODIUM_TARBALL])
AC_SUBST([SODIUM_VERSION])
AM_CONDITIONAL([AEGIS_IS_PRIVATE], [test -n "$SODIUM_TARBALL"])
])
