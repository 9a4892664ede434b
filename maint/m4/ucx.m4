# Sets ucx_version and ucx_infiniband for the UCX that SECURE_LIBRARY found.
AC_DEFUN([SECURE_UCX_DETAILS], [
secure_save_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$UCX_CFLAGS $CPPFLAGS"
AC_COMPUTE_INT([ucx_major], [UCT_VERNO_MAJOR], [@%:@include <uct/api/version.h>])
AC_COMPUTE_INT([ucx_minor], [UCT_VERNO_MINOR], [@%:@include <uct/api/version.h>])
CPPFLAGS=$secure_save_CPPFLAGS
ucx_version=$ucx_major.$ucx_minor
AS_IF([test "$ucx_major" -eq 1 && test "$ucx_minor" -lt 13],
  [AC_MSG_ERROR([UCX $ucx_version is too old: 1.13 or later is needed; pass --with-ucx=PREFIX])])

# UCX loads its InfiniBand transports from a module beside libuct.
ucx_libdir=`dirname "$($CXX $LDFLAGS -print-file-name=libuct.so)"`
for secure_flag in $UCX_LIBS; do
  AS_CASE([$secure_flag], [-L*], [ucx_libdir=${secure_flag@%:@-L}])
done
AS_IF([ls "$ucx_libdir"/ucx/libuct_ib.so* >/dev/null 2>&1],
  [ucx_infiniband=yes],
  [ucx_infiniband="NO: datagrams only (use a UCX built with rdma-core)"])
])
