# Tests that run on one host with any active adapter, a real one too. `parts` calls them.
# shellcheck disable=SC2154 # that script sets $device and $programs

test_choice() {
    local output
    output=$(UCX_TLS=tcp,self UCX_NET_DEVICES=lo mpisecure info 2>&1)
    grep -q "^Adapter *$device, active, .* Gb/s, MTU" <<<"$output" &&
        grep -q "not using the active adapter $device" <<<"$output"
    report $? "mpisecure info lists the adapter, and warns that jobs are not using it" "$output"

    output=$(loaded_with UCX_TLS=all)
    [[ $output == *passed* && $output != *libuc* ]]
    report $? "a job on one host does not load UCX" "$output"
    output=$(loaded_with UCX_NET_DEVICES=all MPIR_CVAR_NUM_CLIQUES=2 UCX_TLS=ud)
    ran_on datagram "$output" && [[ $output != *libuc* ]]
    report $? "nor does one with only datagrams" "$output"
    output=$(loaded_with UCX_NET_DEVICES=all MPIR_CVAR_NUM_CLIQUES=2 UCX_TLS=rc)
    ran_on connected "$output" && [[ $output == *libuct_ib* && $output != *libucp* ]]
    report $? "one with connections loads only UCX's lower layer" "$output"
}

# loaded_with SETTING...: the libraries of one of two ranks on this host.
loaded_with() {
    env "$@" timeout 300 mpiexec -n 2 "$programs/rdma" libraries 2>&1 </dev/null
}

test_traffic() {
    job auto traffic all
    job datagram traffic all
}

test_messages() {
    local mode
    for mode in connected datagram; do
        job "$mode" messages probes
        job "$mode" messages datatypes
    done
}

test_registrations() {
    local mode output counts
    for mode in connected datagram; do
        output=$(launch "$mode" 2 rdma sends-unacknowledged)
        [[ $output == *passed* ]]
        report $? "$mode: small sends to a stopped rank complete" "$output"

        # A connection's first messages are the control. A pool may still grow, with a longer backlog.
        output=$(spied "$mode" 2 "$programs/rdma" registers-once)
        read -ra counts <<<"$(grep -oP '^mr seen=\K\d+' <<<"$output" | xargs)"
        ran_on "$mode" "$output" && ((counts[2] - counts[1] <= 2)) &&
            [[ $mode == datagram || ${counts[1]} -gt ${counts[0]} ]]
        report $? "$mode: registrations at the start, after 50 messages and after 300: ${counts[*]}" "$output"
    done
}

test_traps() {
    job connected floating_point exchange
    job datagram floating_point exchange
    local output
    output=$(launch connected 2 rdma signals)
    ran_on connected "$output"
    report $? "a rank keeps its signals" "$output"
}

test_queue_pairs() {
    queue_pairs connected 2
    MPIR_CVAR_CH4_SECURE_MAX_CONNECTIONS=2 queue_pairs connected 1
    queue_pairs auto 0
    queue_pairs datagram 0
}

# queue_pairs MODE GROWTH: of rank 0, from meeting one peer to meeting three.
queue_pairs() {
    local output counts status=1
    output=$(launch "$1" 4 peers queue-pairs) &&
        mapfile -t counts <<<"$(grep -oP 'queue pairs \K\d+' <<<"$output")" &&
        ((counts[0] > 0 && counts[1] - counts[0] == $2)) && status=0
    report "$status" "$1${MPIR_CVAR_CH4_SECURE_MAX_CONNECTIONS:+, at most 2 connections}: ${counts[0]-no} queue pairs with one peer, and ${counts[1]-no} with three" "$output"
}

# The two jobs wait at the same time. test_cut_link is the control.
test_long_stop() {
    local -x MPIR_CVAR_CH4_SECURE_TIMEOUT=8
    local mode
    launch connected 3 rdma long-stop >"$scratch/connected" &
    launch datagram 3 rdma long-stop >"$scratch/datagram"
    wait
    for mode in connected datagram; do
        ran_on "$mode" "$(<"$scratch/$mode")"
        report $? "$mode: a rank that is stopped for 30 s is not given up" "$(<"$scratch/$mode")"
    done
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
