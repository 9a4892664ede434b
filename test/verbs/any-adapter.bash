# Tests that run on one host with any active adapter, a real one too. `parts` calls them.
# shellcheck disable=SC2154 # that script sets $device and $programs

test_choice() {
    local output
    output=$(UCX_TLS=tcp,self UCX_NET_DEVICES=lo mpisecure info 2>&1)
    grep -q "^Adapter *$device, active, .* Gb/s, MTU" <<<"$output" &&
        grep -q "not using the active adapter $device" <<<"$output"
    report $? "mpisecure info lists the adapter, and warns that UCX is not using it" "$output"

    output=$(started_by UCX_TLS=all)
    [[ $output == passed ]]
    report $? "a job on one host does not start UCX" "$output"
    output=$(started_by UCX_TLS=all UCX_NET_DEVICES=all MPIR_CVAR_NUM_CLIQUES=2)
    [[ $output == *passed* && $output == *rc_verbs* && ! $output =~ tcp|sysv|posix|cma ]]
    report $? "a job on two hosts does, and it opens only RDMA transports" "$output"
}

# started_by SETTING...: what UCX opens for two ranks on this host.
started_by() {
    env UCX_LOG_LEVEL=debug "$@" timeout 300 mpiexec -n 2 "$programs/peers" ring 2>&1 </dev/null |
        grep -oP 'created interface\S* using \K\w+|^passed' | sort -u | xargs
}

test_traffic() {
    job connected traffic all
    job datagram traffic all
}

test_messages() {
    local mode
    for mode in connected datagram; do
        job "$mode" messages probes
        job "$mode" messages datatypes
    done
}

# The path that real adapters take by themselves.
test_zero_copy() {
    local -x UCX_ZCOPY_THRESH=1024
    local mode output counts
    for mode in connected datagram; do
        job "$mode" traffic all

        output=$(launch "$mode" 2 rdma sends-unacknowledged)
        ran_on "$mode" "$output"
        report $? "$mode: small sends to a stopped rank complete" "$output"

        # The first messages are the control. A pool may still grow, with a longer backlog.
        output=$(launch "$mode" 2 rdma registers-once)
        read -ra counts <<<"$(grep -oP '^registrations \K.*' <<<"$output")"
        ran_on "$mode" "$output" && ((counts[1] > counts[0] && counts[2] - counts[1] <= 3))
        report $? "$mode: registrations at the start, after 25 messages and after 275: ${counts[*]}" "$output"
    done
}

test_traps() {
    job connected floating_point exchange
    job datagram floating_point exchange
}

test_queue_pairs() {
    queue_pairs connected 2
    queue_pairs datagram 0
}

# queue_pairs MODE GROWTH: of rank 0, from meeting one peer to meeting three.
queue_pairs() {
    local output counts status=1
    output=$(launch "$1" 4 peers queue-pairs) &&
        mapfile -t counts <<<"$(grep -oP 'queue pairs \K\d+' <<<"$output")" &&
        ((counts[0] > 0 && counts[1] - counts[0] == $2)) && status=0
    report "$status" "$1: ${counts[0]-no} queue pairs with one peer, and ${counts[1]-no} with three" "$output"
}

# The three jobs wait at the same time.
test_long_stop() {
    local -x MPIR_CVAR_CH4_SECURE_TIMEOUT=16 UCX_ZCOPY_THRESH=1024
    local mode
    launch connected 3 rdma long-stop >"$scratch/connected" &
    launch datagram 3 rdma long-stop >"$scratch/datagram" &
    UCX_UD_TIMEOUT=30s launch datagram 3 rdma long-stop >"$scratch/control"
    wait
    for mode in connected datagram; do
        ran_on "$mode" "$(<"$scratch/$mode")"
        report $? "$mode: a rank that is stopped for 90 s is not given up" "$(<"$scratch/$mode")"
    done
    grep -q 'lost contact with rank 1' "$scratch/control"
    report $? "control: with UCX's own time limit it is" "$(<"$scratch/control")"
}

# warnings_with TRANSPORTS: the last two of four ranks have those, and none shares memory.
warnings_with() {
    UCX_NET_DEVICES=$device,lo MPIR_CVAR_NUM_CLIQUES=4 timeout 300 mpiexec \
        -n 2 -env UCX_TLS ib,tcp "$programs/peers" all-to-all : \
        -n 2 -env UCX_TLS "$1" "$programs/peers" all-to-all 2>&1 </dev/null
}

test_fallback() {
    local output
    output=$(warnings_with tcp)
    [[ $output == *passed* && $(grep -c "warning: .* over TCP, although .* $device" <<<"$output") == 1 ]]
    report $? "a job says once that pairs fall back to TCP" "$output"
    output=$(warnings_with ib,tcp)
    [[ $output == *passed* && $output != *TCP* && $output != *"over tcp"* ]]
    report $? "and says nothing if none does" "$output"
}
