# A job across two network namespaces, started over a real sshd, with the link captured.

# shellcheck source=test/system/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

near=secure-near-$BATS_ROOT_PID
far=secure-far-$BATS_ROOT_PID
near_address=192.0.2.1
far_address=192.0.2.2
work=$BATS_FILE_TMPDIR
kinds=(pt2pt bcast allreduce put get accumulate partitioned)

wait_for_line() {
    for _ in {1..300}; do
        grep -qs "$1" "$2" && return
        sleep 0.1
    done
    cat "$2" >&2
    return 1
}

start_sshd() {
    ssh-keygen -q -t ed25519 -N '' -f "$work/host_key"
    ssh-keygen -q -t ed25519 -N '' -f "$work/user_key"
    mkdir -p /run/sshd
    ip netns exec "$far" /usr/sbin/sshd -D -e -f /dev/null -h "$work/host_key" \
        -o "ListenAddress=$far_address" -o "AuthorizedKeysFile=$work/user_key.pub" \
        -o StrictModes=no -o UseDNS=no -o PidFile=none -o UsePAM=yes 2>"$work/sshd.log" 3>&- &
    echo $! >"$work/sshd.pid"
    wait_for_line listening "$work/sshd.log"
}

setup_file() {
    ((EUID == 0)) && [[ -x /usr/sbin/sshd ]] && command -v ssh tcpdump >/dev/null &&
        ip netns add "$near" || return 0
    ip netns add "$far"
    ip link add wire netns "$near" mtu 9000 type veth peer name wire netns "$far" mtu 9000
    ip -n "$near" address add "$near_address/24" dev wire
    ip -n "$far" address add "$far_address/24" dev wire
    for host in "$near" "$far"; do
        ip -n "$host" link set lo up
        ip -n "$host" link set wire up
    done
    start_sshd
}

teardown_file() {
    [[ -e $work/sshd.pid ]] && kill "$(<"$work/sshd.pid")"
    ip netns delete "$near" 2>/dev/null || true
    ip netns delete "$far" 2>/dev/null || true
}

setup() {
    [[ -e $work/sshd.pid ]] || skip "it needs root, network namespaces, sshd and tcpdump"
    build traffic
    capture=$BATS_TEST_TMPDIR/capture
    export UCX_TLS=tcp,self UCX_NET_DEVICES=wire
    export HYDRA_LAUNCHER_EXTRA_ARGS="-F /dev/null -i $work/user_key -o BatchMode=yes \
-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=error"
}

# across MPIEXEC ARGUMENT...: ranks alternate between the hosts.
across() {
    launch ip netns exec "$near" "$1" -localhost "$near_address" -hosts "$near_address,$far_address" "${@:2}"
}

captured() {
    ip netns exec "$near" tcpdump -i wire -n -Z root -B 131072 --immediate-mode -U -w "$capture" \
        2>"$capture.log" 3>&- &
    local capturer=$!
    wait_for_line listening "$capture.log"
    across "$@"
    # Once this is in the file, so is all that came before it.
    ip netns exec "$near" bash -c "echo end of capture >/dev/udp/$far_address/9"
    wait_for_line "end of capture" "$capture"
    kill -INT "$capturer"
    wait "$capturer"
    grep -q '^0 packets dropped by kernel' "$capture.log"
}

kinds_in_capture() {
    for kind in "${kinds[@]}"; do
        if grep -qaF "confidential $kind data" "$capture"; then echo "$kind"; fi
    done | xargs
}

@test "a capture of point-to-point, collective, RMA and partitioned traffic has no payload" {
    MPIR_CVAR_CH4_SECURE_VERBOSE=yes captured mpiexec -n 2 "$programs/traffic" all
    succeeded passed "over tcp/wire"
    (($(stat -c %s "$capture") > 7000000))
    [[ $(kinds_in_capture) == "" ]]
}

@test "control: under plaintext MPICH, the same capture has every kind of payload" {
    needs mpicc.mpich
    mpicc.mpich -o "$work/plaintext" "$root/test/mpi/traffic.c"
    captured mpiexec.mpich -n 2 "$work/plaintext" all
    succeeded passed
    [[ $(kinds_in_capture) == "${kinds[*]}" ]]
}

@test "the job secret is not on the wire, in an environment or in arguments" {
    build show_secret
    # shellcheck disable=SC2016 # for the ranks' shells
    captured mpiexec -n 2 sh -c '"$0" >"$1.secret.$PMI_RANK"
        cat /proc/$$/environ /proc/$$/cmdline /proc/$PPID/environ /proc/$PPID/cmdline \
            >"$1.seen.$PMI_RANK"' "$programs/show_secret" "$capture"
    succeeded
    secret=$(<"$capture.secret.0")
    [[ ${#secret} == 64 && $secret == "$(<"$capture.secret.1")" ]]
    for file in "$capture" "$capture".seen.{0,1}; do
        bytes=$(od -An -v -tx1 "$file" | tr -d ' \n')
        # The control: the search does find what is there.
        [[ $bytes == *$(printf show_secret | od -An -tx1 | tr -d ' \n')* && $bytes != *"$secret"* ]]
        run ! grep -qai "$secret" "$file"
    done
}

@test "a job with several ranks on each host, and spawned worlds" {
    build processes
    across mpiexec -n 4 "$programs/traffic" all
    succeeded passed
    across mpiexec -n 2 "$programs/processes" spawn
    succeeded passed
}

@test "ssh that withholds its input, or has a terminal, fails with the cause" {
    HYDRA_LAUNCHER_EXTRA_ARGS+=" -n" across mpiexec -n 2 "$programs/traffic" all
    failed "ssh -n"
    HYDRA_LAUNCHER_EXTRA_ARGS+=" -tt" across mpiexec -n 2 "$programs/traffic" all
    failed "through a terminal"
}
