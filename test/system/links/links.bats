# Which link a pair gets, and what is particular to shared memory. tcp_link.bats has the TCP link.
# shellcheck disable=SC2030,SC2031 # each test has its own output

# shellcheck source=test/system/common.bash
source "$BATS_TEST_DIRNAME/../common.bash"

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

@test "UCX is not loaded without an RDMA device, unless LINK=ucx asks for it, which warns" {
    build rdma
    for UCX_TLS in all tcp,self; do
        export UCX_TLS
        launch mpiexec "${two_proxies[@]}" -n 2 "$programs/rdma" libraries
        succeeded passed
        lacks libuc
    done
    MPIR_CVAR_CH4_SECURE_LINK=ucx launch mpiexec -n 2 "$programs/rdma" libraries
    succeeded passed libuct "warning: MPIR_CVAR_CH4_SECURE_LINK is ucx"
    lacks libucp
}

@test "a rank keeps its signals, even with UCX" {
    build rdma
    for link in auto ucx; do
        MPIR_CVAR_CH4_SECURE_LINK=$link launch mpiexec -n 2 "$programs/rdma" signals
        succeeded passed
    done
}

@test "a program that is built with ThreadSanitizer runs, even with UCX" {
    mpicc -fsanitize=thread -o "$programs/sanitized" "$root/test/mpi/rdma.c" || skip "the compiler has no ThreadSanitizer"
    for link in auto ucx; do
        TSAN_OPTIONS=report_bugs=0 MPIR_CVAR_CH4_SECURE_LINK=$link launch setarch -R mpiexec -n 2 "$programs/sanitized" libraries
        succeeded passed
    done
}

@test "a record that UCX loses is sent again, even the last, and while its sender computes" {
    build rdma
    build bad_network -shared -fPIC -ldl
    export UCX_TLS=tcp MPIR_CVAR_CH4_SECURE_LINK=ucx
    for handler in 0 1; do
        MPIR_CVAR_CH4_SECURE_MAX_CONNECTIONS=$((1 - handler)) FLIP_HANDLER=$handler FLIP_SIZE=3000 DROP_RECORD=1 \
            MPIR_CVAR_CH4_SECURE_SUMMARY=yes launch mpiexec -n 1 -env LD_PRELOAD "$programs/bad_network" \
            "$programs/rdma" last-packet : -n 1 "$programs/rdma" last-packet
        succeeded passed packets_rejected=1
    done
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

# shares_memory COMMAND...: which starts `traffic all`.
shares_memory() {
    launch "$@" "$programs/traffic" all
    succeeded passed "over shm/memory"
    lacks "over tcp"
}

# An ordinary user, who may work in this folder.
needs_user() {
    user=(setpriv --reuid 61001 --regid 61001 --clear-groups)
    "${user[@]}" test -x "$SECURE_PREFIX/bin/mpiexec" || skip "it needs root, and an installation that any user can read"
    chmod a+x "$BATS_RUN_TMPDIR"
    chmod 1777 "$BATS_TEST_TMPDIR"
    cd "$BATS_TEST_TMPDIR" || return
}

@test "and between PID namespaces, with or without a /proc of their own" {
    needs_namespaces
    shares_memory mpiexec -n 1 "$programs/traffic" all : -n 1 unshare --pid --fork "$programs/traffic" all : \
        -n 2 unshare --pid --fork --mount-proc
}

@test "and between user namespaces, whatever id the user has in each" {
    needs_user
    "${user[@]}" unshare --map-root-user true || skip "users may not make namespaces"
    shares_memory "${user[@]}" mpiexec -n 1 "$programs/traffic" all : -n 1 unshare --map-root-user "$programs/traffic" all : \
        -n 1 unshare --map-current-user --pid --fork
    # Without an id, a rank cannot tell its user from any other.
    launch "${user[@]}" mpiexec -n 2 unshare --user "$programs/traffic" all
    succeeded passed "over tcp/lo"
}

@test "and between ranks that are not dumpable, from before MPI_Init or after it" {
    needs_user
    local body
    for body in 'prctl(PR_SET_DUMPABLE, 0); return PMPI_Init_thread(a, b, c, d);' \
        'PMPI_Init_thread(a, b, c, d); return prctl(PR_SET_DUMPABLE, 0);'; do
        mpicc -shared -fPIC -include mpi.h -include sys/prctl.h -x c - -o private.so \
            <<<"int MPI_Init_thread(int* a, char*** b, int c, int* d) { $body }"
        shares_memory "${user[@]}" mpiexec -n 4 env LD_PRELOAD="$PWD/private.so"
    done
}

@test "a rank in a namespace hands over its memory while it is outside MPI, and is waited for if it is stopped" {
    needs_namespaces
    cd "$BATS_TEST_TMPDIR"
    start mpiexec -n 2 unshare --map-root-user "$programs/faults" send-to-absent
    local absent
    absent=$(process_of 1)
    kill -STOP "$absent"
    touch send
    eventually grep -q "the send has begun" "$log"
    [[ ! -e sent ]]
    kill -CONT "$absent"
    finish
    succeeded passed "over shm/memory"
}

@test "a rank in a namespace notices that its neighbour has ended" {
    needs_namespaces
    start mpiexec -disable-auto-cleanup -n 2 unshare --map-root-user sh -c 'trap "" USR1; exec "$@"' - "$programs/faults" waiting
    process_of 0
    kill -KILL "$(process_of 1)"
    finish
    failed "lost contact with rank 1" "its process has ended"
}

@test "a rank of another user is reached by TCP" {
    needs_user
    launch mpiexec -n 1 "$programs/faults" one-message : -n 1 "${user[@]}" "$programs/faults" one-message
    succeeded passed "over tcp/lo"
}

@test "no other user can open a rank's memory" {
    ((EUID == 0)) || skip "it needs root, to be another user"
    start mpiexec -n 2 "$programs/faults" waiting
    local segment
    segment=$(find "/proc/$(process_of 0)/fd" -lname '*memfd:mpich-secure*')
    head -c 1 "$segment" >/dev/null
    run ! setpriv --reuid 65534 --regid 65534 --clear-groups head -c 1 "$segment"
    has "Permission denied"
    # How many descriptors the rank's socket gives.
    local ask=(/usr/bin/python3 -c 'import socket, sys
server = socket.socket(socket.AF_UNIX)
server.connect("\0" + sys.argv[1])
print(len(socket.recv_fds(server, 1, 1)[1]))'
        "$(ss --unix --listening --processes | grep "pid=$(process_of 0)," | grep -o 'mpich-secure-segment-[0-9]*')")
    [[ $("${ask[@]}") == 1 && $(setpriv --reuid 65534 --regid 65534 --clear-groups "${ask[@]}") == 0 ]]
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
