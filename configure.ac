AC_PREREQ([2.69])
AC_INIT([mpich-secure], [0.3.0])
AC_CONFIG_SRCDIR([netmod_secure/channel/wire.h])
AC_CONFIG_AUX_DIR([maint/aux])
AC_CONFIG_MACRO_DIRS([maint/m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.15 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

# MPICH gets the user's flags, not Autoconf's defaults.
AC_SUBST([USER_CFLAGS], [$CFLAGS])
AC_SUBST([USER_CXXFLAGS], [$CXXFLAGS])
AC_SUBST([USER_FCFLAGS], [$FCFLAGS])

# Line numbers only: full debugging information makes every rebuild much slower.
: "${CXXFLAGS=-O2 -g1}"

AC_PROG_CC
AC_PROG_CXX
# Autoconf adds this for a compiler whose default is C++20, and mpicxx would force it on users.
CXX=${CXX% -std=gnu++11}
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_LN_S
PKG_PROG_PKG_CONFIG
: "${PKG_CONFIG:=false}"
AC_LANG([C++])

AC_MSG_CHECKING([whether $CXX supports C++20])
secure_save_CXXFLAGS=$CXXFLAGS
CXXFLAGS="-std=c++20 $CXXFLAGS"
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([@%:@include <span>], [std::span<char> s; return s.empty();])],
  [AC_MSG_RESULT([yes])],
  [AC_MSG_RESULT([no])
   AC_MSG_ERROR([a C++20 compiler is needed: install the package g++ (11 or later), or set CXX])])

# GCC's objects can hold machine code too, so that only libmpi's link takes longer.
AC_ARG_ENABLE([lto], [AS_HELP_STRING([--disable-lto], [leave out link-time optimisation])],
  [], [enable_lto=yes])
AS_IF([test "$enable_lto" != no], [
  AC_MSG_CHECKING([for link-time optimisation across C and C++])
  secure_lto="-flto=auto -ffat-lto-objects"
  echo 'extern "C" int one() { return 1; }' >conftest.cpp
  echo 'int one(void); int main(void) { return one() - 1; }' >conftest.c
  AS_IF([{ $CXX $secure_lto -Werror -c conftest.cpp && $AR cr conftest.a conftest.$OBJEXT &&
           $CC $secure_lto -Werror conftest.c conftest.a -o conftest; } >&AS_MESSAGE_LOG_FD 2>&1],
    [LTO_FLAGS=$secure_lto NO_LTO_FLAGS=-fno-lto], [enable_lto=no])
  rm -f conftest conftest.*
  AC_MSG_RESULT([$enable_lto])])
AC_SUBST([LTO_FLAGS])
AC_SUBST([NO_LTO_FLAGS])

AC_ARG_ENABLE([fortran], [AS_HELP_STRING([--disable-fortran], [leave out the Fortran bindings])],
  [], [enable_fortran=yes])
AC_PROG_FC
AS_IF([test "$enable_fortran" = no], [FC=], [
  AS_IF([test -z "$FC"], [SECURE_MISSING([a Fortran compiler], [gfortran], [--disable-fortran])], [
    # mpif.h has no interfaces, and GNU Fortran 10 and later refuse calls whose types differ.
    AC_LANG_PUSH([Fortran])
    secure_save_FCFLAGS=$FCFLAGS
    FCFLAGS="$FCFLAGS -fallow-argument-mismatch"
    AC_COMPILE_IFELSE([AC_LANG_PROGRAM()], [MPIF_FLAGS=-fallow-argument-mismatch])
    FCFLAGS=$secure_save_FCFLAGS
    AC_LANG_POP([Fortran])])])
AC_SUBST([MPIF_FLAGS])

m4_foreach_w([tool], [python3 perl patch], [
  AS_IF([command -v tool >/dev/null], [], [SECURE_MISSING(tool, tool)])])
AS_IF([command -v xz >/dev/null], [], [SECURE_MISSING([xz], [xz-utils])])

SECURE_LOADED_LIBRARY([UCX], [ucx], [ucx], [-luct -lucs], [uct/api/uct.h], [uct_iface_open],
  [libucx-dev], [required])
SECURE_LIBRARY([SODIUM], [libsodium], [libsodium], [-lsodium], [sodium.h], [sodium_init],
  [libsodium-dev], [required])
SECURE_LIBRARY([IPSEC_MB], [ipsec-mb], [libipsec-mb], [-lIPSec_MB], [intel-ipsec-mb.h],
  [init_mb_mgr_auto], [libipsec-mb-dev], [optional])
SECURE_LIBRARY([GCRYPT], [libgcrypt], [libgcrypt], [-lgcrypt], [gcrypt.h], [gcry_cipher_open],
  [libgcrypt20-dev], [optional])
SECURE_LIBRARY([OPENSSL], [openssl], [libcrypto], [-lcrypto], [openssl/evp.h], [EVP_CIPHER_fetch],
  [libssl-dev], [optional])
SECURE_LIBRARY([IBVERBS], [rdma-core], [libibverbs], [-libverbs], [infiniband/verbs.h],
  [ibv_query_gid_ex], [libibverbs-dev], [optional])
SECURE_LIBRARY([GTEST], [googletest], [gtest_main], [-lgtest_main -lgtest -pthread],
  [gtest/gtest.h], [testing::UnitTest::GetInstance], [libgtest-dev], [optional])
AC_SEARCH_LIBS([dlopen], [dl])
SECURE_LOADED_LIBRARY([MUNGE], [munge], [munge], [-lmunge], [munge.h], [munge_encode],
  [libmunge-dev], [optional])
SECURE_LOADED_LIBRARY([PMIX], [pmix], [pmix], [-lpmix], [pmix.h], [PMIx_Init], [libpmix-dev],
  [optional])
SECURE_LIBRARY([SLURM], [slurm], [slurm], [-lslurm], [slurm/spank.h], [slurm_spank_log],
  [libslurm-dev], [optional])
AM_CONDITIONAL([HAVE_SLURM], [test "$have_SLURM" = yes])
AM_CONDITIONAL([HAVE_IPSEC_MB], [test "$have_IPSEC_MB" = yes])
AM_CONDITIONAL([HAVE_IBVERBS], [test "$have_IBVERBS" = yes])
AM_CONDITIONAL([HAVE_GCRYPT], [test "$have_GCRYPT" = yes])
AM_CONDITIONAL([HAVE_OPENSSL], [test "$have_OPENSSL" = yes])
AM_CONDITIONAL([HAVE_GTEST], [test "$have_GTEST" = yes])

AC_CHECK_HEADER([CLI/Version.hpp], [], [SECURE_MISSING([CLI11], [libcli11-dev])], [ ])
AC_CHECK_HEADER([nlohmann/json.hpp], [],
  [SECURE_MISSING([JSON for Modern C++], [nlohmann-json3-dev])], [ ])
CXXFLAGS=$secure_save_CXXFLAGS
SECURE_STOP_IF_MISSING
SECURE_UCX_DETAILS
SECURE_AEGIS

AC_ARG_WITH([mpich-source],
  [AS_HELP_STRING([--with-mpich-source=TARBALL], [the MPICH source, instead of a download])])
MPICH_VERSION=`"$srcdir/maint/fetch-source" mpich --version`
# A release's tarball has it inside.
AS_IF([test -z "$with_mpich_source" && test -f "$srcdir/src/mpich/mpich-$MPICH_VERSION.tarball"],
  [with_mpich_source=$srcdir/src/mpich/mpich-$MPICH_VERSION.tarball])
AS_CASE([$with_mpich_source],
  [''|no], [mpich_origin="Debian's source package, else upstream's URL"],
  [AS_IF(["$srcdir/maint/fetch-source" mpich --verify "$with_mpich_source"], [],
     [AC_MSG_ERROR([--with-mpich-source needs the pinned MPICH tarball])])
   MPICH_TARBALL=`realpath "$with_mpich_source"`
   mpich_origin=$MPICH_TARBALL])
AC_SUBST([MPICH_TARBALL])
AC_SUBST([MPICH_VERSION])
AC_DEFINE_UNQUOTED([MPISECURE_MPICH_VERSION], ["$MPICH_VERSION"], [The MPICH release beneath.])
AC_ARG_VAR([MPICH_OPTIONS], [further options for MPICH's own configure])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

cat <<SUMMARY

$PACKAGE_STRING will be installed in $prefix

  MPICH $MPICH_VERSION from     $mpich_origin
  UCX                  $ucx_version
  UCX has InfiniBand   $ucx_infiniband
  rdma-core            $summary_IBVERBS
  libsodium            $summary_SODIUM
  Intel ipsec-mb       $summary_IPSEC_MB
  AEGIS                $summary_AEGIS
  libgcrypt            $summary_GCRYPT
  OpenSSL 3            $summary_OPENSSL
  MUNGE                $summary_MUNGE
  PMIx                 $summary_PMIX
  Slurm plugin         $summary_SLURM
  Fortran              ${FC:-no (--disable-fortran)}
  GoogleTest           $summary_GTEST

SUMMARY
AS_IF([test "$have_IBVERBS" = no],
  [AC_MSG_WARN([without rdma-core, jobs cannot use InfiniBand or RoCE])])
AS_IF([test "$have_IPSEC_MB$have_GCRYPT$have_OPENSSL" = nonono],
  [AC_MSG_WARN([libsodium is the only cipher library: large messages will be slower])])
