# Which link a pair gets, and what is particular to shared memory. tcp.bats has the TCP link.
# shellcheck disable=SC2030,SC2031 # each test has its own output

# shellcheck source=test/system/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

setup() {
    build traffic
    build faults
    export MPIR_CVAR_CH4_SECURE_VERBOSE=yes
}

needs_namespaces() {
    unshare --mount --net --pid --fork true 2>/dev/null || skip "it needs root, for namespaces"
}

@test "UCX_TLS chooses the link, and VERBOSE and info name it" {
    local choice
    for choice in "all shm/memory" "sm,self shm/memory" "tcp,self tcp/lo" "^sm tcp/lo"; do
        export UCX_TLS=${choice% *}
        launch mpiexec -n 2 "$programs/traffic" all
        succeeded passed "rank 1 with ChaCha20-Poly1305" "over ${choice#* }"
        mpisecure info --json | jq -e --arg name "${choice#* }" '.links.within_host == $name[:3]'
    done
    UCX_TLS=sm run mpisecure info
    succeeded "shm within a host, none between hosts"
}

@test "ranks with no link in common are told so" {
    launch mpiexec -n 1 -env UCX_TLS sm "$programs/traffic" all : -n 1 -env UCX_TLS tcp "$programs/traffic" all
    failed "no link in common" UCX_TLS
}

@test "UCX is not started without an RDMA device, unless LINK=ucx asks for it, which warns" {
    export UCX_LOG_LEVEL=debug
    for UCX_TLS in all tcp,self; do
        export UCX_TLS
        launch mpiexec "${two_proxies[@]}" -n 2 "$programs/faults" one-message
        succeeded passed
        lacks "ucp context"
    done
    MPIR_CVAR_CH4_SECURE_LINK=ucx launch mpiexec -n 2 "$programs/faults" one-message
    succeeded passed "ucp context" "warning: MPIR_CVAR_CH4_SECURE_LINK is ucx"
}

@test "everything works through UCX, and SCOPE=network leaves it sealed" {
    build processes
    export MPIR_CVAR_CH4_SECURE_{LINK=ucx,SCOPE=network}
    for UCX_TLS in posix tcp; do
        export UCX_TLS
        launch mpiexec -n 3 "$programs/traffic" all
        succeeded passed "over $UCX_TLS/" "(UCX)"
        lacks unsealed
        launch mpiexec -n 2 "$programs/processes" spawn
        succeeded passed
    done
}

@test "shared memory works between network namespaces" {
    needs_namespaces
    launch mpiexec -n 1 "$programs/faults" one-message : -n 1 unshare --net "$programs/faults" one-message
    succeeded passed "over shm/memory"
}

@test "a rank that cannot open the others' memory is reached by TCP" {
    needs_namespaces
    launch mpiexec -n 2 "$programs/traffic" all : -n 1 unshare --pid --fork --mount-proc "$programs/traffic" all
    succeeded passed "over shm/memory" "over tcp/lo"
}

@test "no other user can open a rank's memory" {
    ((EUID == 0)) || skip "it needs root, to be another user"
    start mpiexec -n 2 "$programs/faults" waiting
    local segment
    segment=$(find "/proc/$(process_of 0)/fd" -lname '*memfd:mpich-secure*')
    head -c 1 "$segment" >/dev/null
    run ! setpriv --reuid 65534 --regid 65534 --clear-groups head -c 1 "$segment"
    has "Permission denied"
}

# most_shared_kib RANKS: of any rank's own segment, after each has sent to all.
most_shared_kib() {
    # shellcheck disable=SC2016 # for the inner shell
    MPIR_CVAR_CH4_SECURE_VERBOSE=no launch unshare --mount sh -c \
        'mount -t tmpfs -o size=64M shm /dev/shm && exec "$@"' - mpiexec -n "$1" "$programs/peers" all-to-all
    succeeded passed
    grep -oP 'shared KiB \K\d+' <<<"$output" | sort -n | tail -n 1
}

@test "64 ranks run in a 64 MiB /dev/shm, and a rank's shared memory stays within its bound" {
    needs_namespaces
    build peers
    local few many
    few=$(most_shared_kib 4)
    many=$(most_shared_kib 64)
    ((few > 512 && many <= few + 4096))
}
