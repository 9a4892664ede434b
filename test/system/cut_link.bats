# A link between two hosts that goes dead, and a peer that only seems to.

# shellcheck source=test/system/two_hosts.bash
source "$BATS_TEST_DIRNAME/two_hosts.bash"

export MPIR_CVAR_CH4_SECURE_TIMEOUT=4

# cut LINK: packets vanish in both directions, for want of a taker, and no device goes down.
cut() {
    local -A networks=([wire]=192.0.2 [fabric]=198.51.100)
    ip -n "$near" neighbour replace "${networks[$1]}.2" dev "$1" lladdr 02:00:00:00:00:99
    ip -n "$far" neighbour replace "${networks[$1]}.1" dev "$1" lladdr 02:00:00:00:00:99
    cut_link=$1
}

teardown() {
    [[ -z ${job-} ]] || kill "$job"
    for host in "$near" "$far"; do
        [[ -z ${cut_link-} ]] || ip -n "$host" neighbour flush dev "$cut_link" nud all
    done
}

# cut_during LINK CASE
cut_during() {
    build faults
    UCX_NET_DEVICES=fabric how=start across mpiexec -n 2 "$programs/faults" "$2"
    local ranks=("$(process_of 0)" "$(process_of 1)")
    local proxies=("$(parent_of "${ranks[0]}")" "$(parent_of "${ranks[1]}")")
    cut "$1"
    eventually gone "$job" "${ranks[@]}" "${proxies[@]}"
    finish
}

@test "a cut with data under way in both directions ends the job, and names the peer" {
    cut_during fabric busy
    failed "lost contact with rank"
}

@test "so does a cut while both ranks wait" {
    cut_during fabric waiting
    failed "lost contact with rank"
}

@test "so does a link that is dead from the start" {
    build faults
    cut fabric
    UCX_NET_DEVICES=fabric across mpiexec -n 2 "$programs/faults" one-message
    failed "rank 1"
    [[ $output =~ (lost contact with|cannot (reach|send to))\ rank ]]
}

@test "a cut in the launcher's link ends the job on both hosts" {
    cut_during wire outside-mpi
    failed "lost the connection to proxy 1"
}

@test "so it does with output under way" {
    cut_during wire chatty
    failed "lost the connection to proxy 1"
}

@test "output that nobody reads for two timeouts is not lost" {
    [[ $(ip netns exec "$near" mpiexec -localhost "$near_address" -hosts "$far_address" -n 1 \
        head -c 50M /dev/zero </dev/null | (sleep 8 && wc -c)) == 52428800 ]]
}

@test "a peer that computes for three timeouts is not given up" {
    build faults
    across mpiexec -n 2 "$programs/faults" computing
    succeeded passed
}
