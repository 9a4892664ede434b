# That no peer can read or write a rank's memory. These run with any adapter. `parts` calls them.
# shellcheck disable=SC2154 # that script sets $device, $prefix and $programs

# grants_nothing NAME OUTPUT: the spy has seen all that the kernel has, with a connection among it.
grants_nothing() {
    ran_on connected "$2" && [[ $2 =~ qp\ seen=2\ kernel=2\ remote=0 ]] &&
        grep -qP '^mr seen=([1-9]\d*) kernel=\1 remote=0$' <<<"$2"
    report $? "$1: $(grep -E '^(qp|mr) ' <<<"$2" | xargs)" "$2"
}

test_access() {
    grants_nothing "no remote access" "$(spied connected 2 "$programs/rdma" access-flags)"
}

test_access_in_spite() {
    local output
    grants_nothing "nor where Python has loaded the library" \
        "$(spied connected 2 /usr/bin/python3 "$here/loads_mpi.py" "$prefix/lib/libmpi.so.12")"
    grants_nothing "nor with unsafe settings of UCX's" "$(
        export UCX_IB_{MLX5_DEVX=y,REG_METHODS=odp\,rcache,INDIRECT_ATOMIC=y} \
            UCX_RC_{VERBS_FLUSH_MODE=write0,FC_ENABLE=n,MLX5_TM_ENABLE=y,MLX5_DM_COUNT=4}
        spied connected 2 "$programs/rdma" access-flags
    )"
    output=$(spied connected 2 "$programs/own_ucx" beside-mpi)
    [[ $output == *passed* && $output =~ qp\ seen=[0-9]+\ kernel=[0-9]+\ remote=1$'\n' &&
        $output =~ mr\ seen=[0-9]+\ kernel=[0-9]+\ remote=[1-9] ]]
    report $? "control: a program's own UCX has it: $(grep -E '^(qp|mr) ' <<<"$output" | xargs)" "$output"
}

test_unproven() {
    local lie output
    local -A reason=([grants]="the adapter grants remote access" [refuses]="the adapter does not tell")
    for lie in grants refuses; do
        output=$(LIE=$lie spied connected 2 "$programs/rdma" access-flags)
        ran_on datagram "$output" && [[ $output == *"cannot have a connection: ${reason[$lie]}"* ]]
        report $? "a pair stays on datagrams if the adapter $lie, and VERBOSE says why" "$output"
        output=$(LIE=$lie LD_PRELOAD=$programs/verbs_spy mpisecure info 2>&1)
        [[ $output == *"Warning: $device has only datagrams: ${reason[$lie]}"* ]]
        report $? "and so does mpisecure info" "$output"
    done
    touch "$scratch/libuct.so.0"
    output=$(LD_LIBRARY_PATH=$scratch:${LD_LIBRARY_PATH-} spied connected 2 "$programs/rdma" access-flags)
    ran_on datagram "$output" && [[ $output == *"$device has only datagrams: cannot load libuct"* ]]
    report $? "also if UCX cannot be loaded" "$output"
}

# gtest FILTER NAME
gtest() {
    local output
    [[ -x ${LINK_TEST-} ]] || {
        echo "ok $2 # skip LINK_TEST does not name that program"
        return
    }
    output=$(ASAN_OPTIONS=detect_leaks=0 "$LINK_TEST" --gtest_filter="$1" 2>&1) &&
        [[ $output =~ PASSED\ +\]\ ([1-9][0-9]*) ]]
    report $? "$2: ${BASH_REMATCH[1]-no} tests" "$output"
}

test_intruder() {
    gtest 'Adapter/Intruder.*' "a peer cannot read or write, and what it damages is dropped or refused"
}

test_contract() {
    gtest 'Adapter/Link*' "datagrams and connections keep the rules of a link"
}

test_check() {
    local output
    output=$(UCX_TLS=ib mpisecure check --hosts localhost --thorough --seconds 3 --timeout 600 2>&1)
    [[ $output =~ ok\ +access\ +localhost:\ remote\ access\ to\ memory:\ none\ on\ $device:\ the\ adapter\ confirms ]]
    report $? "mpisecure check --thorough reports that there is no remote access" "$output"
}
