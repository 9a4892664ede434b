# One-sided calls. Unless a test is about one flavour of window, it runs on each.

# shellcheck source=test/system/common.bash
source "$BATS_TEST_DIRNAME/../common.bash"
# shellcheck source=test/hosts/hosts.bash
source "$root/test/hosts/hosts.bash"

# Some ranks keep step through files.
setup() { cd "$BATS_TEST_TMPDIR" || return; }

teardown() { remove_hosts; }

# sealed RANKS TOPIC CASE...: with the default scope, on each link.
sealed() {
    local name
    for name in "${@:3}"; do passes "$1" "one_sided_$2" "$name"; done
}

# The same with SCOPE=network, which maps allocated windows.
mapped() { MPIR_CVAR_CH4_SECURE_SCOPE=network sealed "$@"; }

in_each_scope() {
    sealed "$@"
    mapped "$@"
}

# mixed TOPIC CASE...: with SCOPE=network, on two hosts with two ranks each. Rank 0's window is then
# mapped into one origin, and remote from the other two.
mixed() {
    local name
    can_make_hosts || skip "it needs root and namespaces"
    build "one_sided_$1"
    TEST_HOSTS_OWNER=$BASHPID make_hosts "$BATS_TEST_TMPDIR/hosts" 2
    for name in "${@:2}"; do
        # shellcheck disable=SC2016 # for the inner shell
        MPIR_CVAR_CH4_SECURE_SCOPE=network launch env -u UCX_NET_DEVICES \
            bash -c '. "$0" && mpiexec_on_hosts mpiexec "$@"' "$root/test/hosts/hosts.bash" \
            -hosts "$(host_address 1):2,$(host_address 2):2" -n 4 "$programs/one_sided_$1" "$name"
        succeeded passed
    done
}

@test "a target outside MPI serves every operation" { in_each_scope 2 progress operations; }
@test "it passes its lock from one origin to the next" { in_each_scope 4 progress contended-lock; }
@test "its last call may be the unlock for which an origin waits" { in_each_scope 2 progress released-lock; }
@test "it passes its lock between mapped and remote origins" { mixed progress contended-lock; }
@test "a partitioned transfer reaches a receiver outside MPI" { in_each_scope 2 progress partitioned; }

@test "an access that leaves the window fails in the call, and changes nothing" { in_each_scope 3 errors range; }
@test "an access to memory that is not attached fails, and the window still works" { sealed 2 dynamic small large; }
@test "so it does in a rank's own dynamic window" { sealed 2 dynamic own-memory; }
@test "sizes that do not fit are refused" { in_each_scope 3 errors sizes; }
@test "an operation that its datatype does not have is refused" { in_each_scope 3 errors operations; }
@test "a call outside an epoch is refused" { in_each_scope 3 errors epochs; }

@test "one origin's accumulates keep their order, whatever their sizes and types" { in_each_scope 2 atomics order; }
@test "concurrent accumulates lose nothing" { in_each_scope 3 atomics sums; }
@test "nor do those at misaligned addresses" { in_each_scope 3 atomics misaligned; }
@test "MPI_MAXLOC works on pairs with padding" { in_each_scope 3 atomics maxloc; }
@test "accumulates from mapped and remote origins are atomic together" { mixed atomics order sums misaligned maxloc; }

@test "an exclusive lock excludes" { in_each_scope 3 locks exclusion; }
@test "a large get never sees the put of the lock's next holder" { in_each_scope 3 locks large-get; }
@test "ranks that take two locks in the same order do not deadlock" { in_each_scope 3 locks two-locks; }
@test "mapped and remote origins obey the same locks" { mixed locks exclusion large-get two-locks; }
@test "a rank that waits for a lock still uses messages and other windows of that target" { in_each_scope 2 locks waiting; }

@test "small puts share records, and a flush is answered once" { sealed 2 counters burst; }
@test "lock, get and unlock are one record each way" { sealed 2 counters round-trip; }
@test "with SCOPE=all, an allocated window is private and its calls are sealed" { sealed 2 counters private; }
@test "calls on a shared window seal nothing, and count as unsealed" { in_each_scope 2 counters shared; }
@test "with SCOPE=network, so do calls on an allocated window" { mapped 2 counters mapped; }
@test "between hosts they stay sealed" { mixed counters mapped; }

@test "a large accumulate is never copied whole" { sealed 2 memory accumulates; }
@test "nor is a large strided put or get" { sealed 2 memory strides; }
@test "a million small puts or gets in one epoch take bounded memory" { sealed 2 memory many-small; }

@test "a window gives back valid hints, ignores others, and leaves the program's info alone" {
    sealed 2 hints at-creation set-later other-values
}
@test "its memory has the alignment that a hint asks for" { in_each_scope 2 hints alignment; }

@test "ranks of two worlds share a window if they share a host" {
    build one_sided_worlds
    launch mpiexec -n 2 "$programs/one_sided_worlds" one-host
    succeeded passed
}

@test "and MPI_COMM_TYPE_SHARED tells their hosts apart, though each world numbers them from 0" {
    can_make_hosts || skip "it needs root and namespaces"
    build one_sided_worlds
    TEST_HOSTS_OWNER=$BASHPID make_hosts "$BATS_TEST_TMPDIR/hosts" 2
    # shellcheck disable=SC2016 # for the inner shell
    CHILDREN_ON="$(host_address 2):1,$(host_address 1):1" launch env -u UCX_NET_DEVICES \
        bash -c '. "$0" && mpiexec_on_hosts mpiexec "$@"' "$root/test/hosts/hosts.bash" \
        -hosts "$(host_address 1):1,$(host_address 2):1" -n 2 "$programs/one_sided_worlds" two-hosts
    succeeded passed
}
