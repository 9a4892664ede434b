# What an installation holds, and how a user reaches it.

# shellcheck source=test/system/common.bash
source "$BATS_TEST_DIRNAME/../common.bash"

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

@test "mpichversion shows ch4:secure, and the library has no other netmod" {
    run mpichversion
    succeeded 4.0.2 ch4:secure
    run nm "$SECURE_PREFIX/lib/libmpi.so.12"
    succeeded MPIDI_NM_secure_funcs
    lacks MPIDI_NM_ucx
    lacks MPIDI_NM_ofi
}

@test "the library exports none of the core" {
    run nm --dynamic --defined-only "$SECURE_PREFIX/lib/libmpi.so.12"
    succeeded MPI_Send
    lacks mpisecure
    lacks sodium
    lacks aegis
}

@test "a plain C program links with no flag, and runs under mpirun and alone" {
    mpicc "$root/test/mpi/messages.c"
    launch mpirun -n 2 ./a.out empty-datatype
    succeeded passed
    launch ./a.out empty-datatype
    succeeded passed
}

@test "mpicxx builds a C++ program" {
    mpicxx "$root/test/mpi/sum.cpp"
    launch mpiexec -n 3 ./a.out
    succeeded "sum 3"
}

@test "mpifort builds with mpif.h, mpi and mpi_f08, and MPI-IO works" {
    [[ -e $SECURE_PREFIX/include/mpif.h ]] || skip "built without Fortran"
    for flags in "" -DBINDING=mpi "-DBINDING=mpi_f08 -DTYPED"; do
        # shellcheck disable=SC2086 # several flags
        mpifort -w $flags "$root/test/mpi/sum.F90"
        rm -f sum.bin
        launch mpiexec -n 3 ./a.out
        succeeded "sum 3"
    done
}

@test "nothing installed refers to the source or build tree" {
    local binary
    for binary in "$SECURE_PREFIX"/{bin,lib,libexec/mpich-secure}/*; do
        readelf --dynamic "$binary" 2>/dev/null | grep PATH || true
    done >paths
    cat "$SECURE_PREFIX"/{bin/mpi{cc,cxx},lib/*.la,lib/pkgconfig/*.pc,share/modulefiles/*/*} >>paths 2>/dev/null || true
    grep -qF "$SECURE_PREFIX/lib" paths
    run -1 grep -F -e "$root" -e mpich/build <(sed "s|$SECURE_PREFIX||g" paths)
    run find "$SECURE_PREFIX" -type l '(' -lname '/*' -o -xtype l ')'
    [[ -z $output ]] || fail "these links lead outside"
}

@test "a program built for Debian's MPICH runs on it unchanged" {
    needs mpicc.mpich
    mpicc.mpich "$root/examples/heat.c" -lm
    MPIR_CVAR_CH4_SECURE_VERBOSE=yes LD_LIBRARY_PATH=$SECURE_PREFIX/lib launch mpiexec -n 2 ./a.out
    succeeded ChaCha20-Poly1305 "2 ranks" correct
}

@test "configure names the package for each thing that is missing" {
    cp -r "$root"/{configure,Makefile.in,config.h.in,maint,netmod_secure} .
    chmod -R u+w .
    run ./configure --without-ucx --with-libsodium="$PWD/nowhere" CPPFLAGS=-Dsodium_init=absent
    failed libucx-dev libsodium-dev
}

@test "a tarball that is not the pinned MPICH is refused" {
    echo other >mpich.tar.gz
    run "$root/maint/fetch-source" mpich --verify mpich.tar.gz
    failed "not the pinned MPICH 4.0.2" SHA-256
}

@test "Hydra's programs that mpiexec refuses are not installed" {
    [[ $(cd "$SECURE_PREFIX/bin" && echo hydra_*) == hydra_pmi_proxy ]]
}

@test "the linter refuses an include that points up or sideways" {
    local case copy=$BATS_TEST_TMPDIR
    cp -r "$root"/{netmod_secure,src} "$copy"
    "$root/maint/lint" layers "$copy"
    for case in 'netmod_secure/channel "protocol/peer.h"' 'netmod_secure/link/shm "link/tcp/tcp_link.h"' \
        'netmod_secure/link/shm "link/transport_set.h"' 'netmod_secure/base <uct/api/uct.h>' 'netmod_secure/link/rdma/connected <ucp/api/ucp.h>' \
        'netmod_secure/net "launcher/words.h"' 'src/launcher/proxy "launcher/mpiexec/output.h"' \
        'src/launcher "tool/info.h"'; do
        echo "#include ${case#* }" >"$copy/${case% *}/wrong.h"
        run -1 "$root/maint/lint" layers "$copy"
        has "${case% *}/wrong.h"
        rm "$copy/${case% *}/wrong.h"
    done
}
