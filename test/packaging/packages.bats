# From a fresh clone of the last commit to the tarball, and on to the packages. Each
# builds MPICH anew.

# shellcheck source=test/system/common.bash
source "$BATS_TEST_DIRNAME/../system/common.bash"

work=$BATS_FILE_TMPDIR

setup_file() {
    git clone --quiet "file://$root" "$work/clone"
    cd "$work/clone" || return
    ./autogen.sh && ./configure --quiet && make --silent dist
    mv mpich-secure-*.tar.gz "$work/release.tar.gz"
    git status --porcelain >"$work/untracked"
}

setup() {
    ((EUID == 0)) || skip "it needs root, to take the network and root away"
    # Where another user can reach it.
    home=$(mktemp -d)
    cd "$home" || return
    cp "$work/release.tar.gz" .
    chown -R nobody .
}

teardown() {
    [[ -z ${home-} ]] || rm -rf "$home"
}

# offline COMMANDS: with no root and no network.
offline() {
    # shellcheck disable=SC2016 # for the inner shell
    LIMIT=3600 launch unshare --net sh -c 'ip link set lo up && exec "$@"' - \
        setpriv --reuid nobody --regid nogroup --clear-groups \
        env -i HOME="$home" PATH=/usr/bin:/bin UCX_NET_DEVICES=lo MAKEFLAGS="-j$(nproc)" bash -ec "$1"
}

# newest_glibc FOLDER: the x of the latest GLIBC_2.x that a program or library there asks for.
newest_glibc() {
    find "$1" -type f -exec readelf --version-info {} + 2>/dev/null | grep -oP 'Name: GLIBC_2\.\K[0-9]+' | sort -n | tail -n 1
}

@test "building leaves nothing that git would add" {
    run cat "$work/untracked"
    [[ -z $output ]] || fail "these are not ignored"
}

@test "distcheck passes offline without root, with conda-forge's GCC and UCX, and libsodium alone" {
    needs micromamba
    micromamba create --yes --quiet --prefix "$home/gcc" --channel conda-forge gcc_linux-64 gxx_linux-64 gfortran_linux-64 \
        libsodium cli11 nlohmann_json
    micromamba create --yes --quiet --prefix "$home/ucx" --channel conda-forge ucx
    local compiler=$home/gcc/bin/x86_64-conda-linux-gnu
    local options="CC=$compiler-gcc CXX=$compiler-g++ FC=$compiler-gfortran CPPFLAGS=-I$home/gcc/include
        LDFLAGS=-Wl,-rpath,$home/gcc/lib --with-ucx=$home/ucx --with-libsodium=$home/gcc
        --without-ipsec-mb --without-libgcrypt --without-openssl --without-rdma-core --without-googletest
        --without-munge --without-pmix --without-slurm
        MPICH_OPTIONS=--disable-fast" # unoptimised, it builds much sooner
    options=$(xargs <<<"$options")
    offline "tar xf release.tar.gz && cd mpich-secure-* && ./configure $options &&
        make distcheck DISTCHECK_CONFIGURE_FLAGS='$options'"
    succeeded "libsodium is the only cipher library" "with ChaCha20-Poly1305 (libsodium)" "ready for distribution"
}

@test "the Debian package builds offline, and works beside the system's MPI with its sources gone" {
    needs dh mpicc.mpich
    offline "tar xf release.tar.gz --strip-components 2 --wildcards '*/maint/make-deb' && ./make-deb release.tar.gz"
    succeeded
    # Installed into an overlay, which this machine never sees.
    # shellcheck disable=SC2016 # for the inner shell
    launch env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin UCX_TLS=sm,self unshare --mount bash -ec '
        mkdir layers && mount -t tmpfs layers layers
        for folder in /usr /etc /var; do
            mkdir -p layers/{upper,work}$folder
            mount -t overlay -o "lowerdir=$folder,upperdir=layers/upper$folder,workdir=layers/work$folder" none $folder
        done
        before=$(realpath /usr/bin/mpi{cc,exec}; ldconfig -p | grep libmpi)
        dpkg --install mpich-secure_*.deb
        ldconfig
        [[ $(realpath /usr/bin/mpi{cc,exec}; ldconfig -p | grep libmpi) == "$before" ]]
        (
            . /usr/share/modules/init/bash
            module load mpich-secure
            mpicc "$MPI_HOME/share/mpich-secure/heat.c" -lm -o heat
            mpisecure check heat
            MPIR_CVAR_CH4_SECURE_VERBOSE=yes mpirun -n 2 ./heat
        )
        dpkg --purge mpich-secure
        [[ ! -e /usr/lib/mpich-secure ]]'
    succeeded "/usr/lib/mpich-secure/lib/libmpi.so.12, which is mpich-secure" ChaCha20-Poly1305 correct
}

@test "the RPM builds offline, and its files run a job from OpenHPC's folders" {
    needs rpmbuild rpm2cpio cpio
    # This machine's compilers and libraries are not in an RPM database.
    offline "tar xf release.tar.gz --strip-components 2 --wildcards '*/maint/make-rpm' &&
        ./make-rpm release.tar.gz --without ohpc --nodeps --define 'configure_options MPICH_OPTIONS=--disable-fast'"
    succeeded
    run -0 rpm --query --provides --package mpich-secure-gnu13-ohpc-*.rpm
    has mpich-secure-gnu13-ohpc
    lacks libmpi
    # shellcheck disable=SC2016 # for the inner shell
    launch env -i PATH=/usr/bin:/bin UCX_TLS=sm,self unshare --mount bash -ec '
        mount -t tmpfs opt /opt
        rpm2cpio mpich-secure-*.rpm | cpio --extract --make-directories --quiet --directory /
        . /usr/share/modules/init/bash
        module use /opt/ohpc/pub/moduledeps/gnu13
        module load mpich-secure
        mpicc "$MPI_DIR/share/mpich-secure/heat.c" -lm -o heat
        mpisecure check heat
        MPIR_CVAR_CH4_SECURE_VERBOSE=yes mpirun -n 2 ./heat
        printenv LD_AUDIT MODULEPATH'
    succeeded /opt/ohpc/pub/mpi/mpich-secure-gnu13-ohpc/ "which is mpich-secure" ChaCha20-Poly1305 correct guard.so \
        /opt/ohpc/pub/moduledeps/gnu13-mpich
}

# RHEL 8 has that release.
@test "it builds against glibc 2.28, and then needs nothing from a later one" {
    needs micromamba
    micromamba create --yes --quiet --prefix "$home/gcc" --channel conda-forge gcc_linux-64 gxx_linux-64 gfortran_linux-64 \
        sysroot_linux-64=2.28 libsodium openssl cli11 nlohmann_json
    micromamba create --yes --quiet --prefix "$home/ucx" --channel conda-forge ucx
    local compiler=$home/gcc/bin/x86_64-conda-linux-gnu
    offline "tar xf release.tar.gz && cd mpich-secure-* && ./configure --prefix=$home/install \
        CC=$compiler-gcc CXX=$compiler-g++ FC=$compiler-gfortran CPPFLAGS=-I$home/gcc/include \
        LDFLAGS=-Wl,-rpath,$home/gcc/lib --with-ucx=$home/ucx --with-libsodium=$home/gcc --with-openssl=$home/gcc \
        --without-{ipsec-mb,libgcrypt,rdma-core,googletest,munge,pmix,slurm} MPICH_OPTIONS=--disable-fast &&
        make && make install && make installcheck"
    succeeded
    run -0 install/bin/mpicxx -show
    lacks -std=
    (($(newest_glibc install) <= 28 && $(newest_glibc install) > 2))
    # The control: this machine's own build does need a later one.
    (($(newest_glibc "$SECURE_PREFIX") > 28))
}
