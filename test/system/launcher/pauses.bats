# A pause never ends a job, and a stuck job always ends. links/cut_link.bats has the network's part.
# shellcheck disable=SC2016 # for the ranks' shells

# shellcheck source=test/system/common.bash
source "$BATS_TEST_DIRNAME/../common.bash"

export MPIR_CVAR_CH4_SECURE_TIMEOUT=4

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# For longer than any limit that follows from the timeout.
pause() {
    kill -STOP "$@"
    sleep $((3 * MPIR_CVAR_CH4_SECURE_TIMEOUT))
    kill -CONT "$@"
}

# start_unread COMMAND...: its standard output is a pipe that nobody reads, until `cat out`.
start_unread() {
    mkfifo out
    exec {held}<>out
    start sh -c 'exec "$@" >out' - "$@" {held}<&-
}

noisy_ranks='echo "ready: rank $PMI_RANK is process $$" >&2; while [ ! -e go ]; do sleep 0.1; done'

@test "a proxy and its ranks are stopped while their output is backed up" {
    start_unread mpiexec -n 2 sh -c "$noisy_ranks; exec head -c 8000000 /dev/zero"
    local ranks=("$(process_of 0)" "$(process_of 1)")
    touch go
    head -c 1 <&"$held" >/dev/null
    pause "$(parent_of "${ranks[0]}")" "${ranks[@]}"
    (($(timeout 100 head -c 15999999 <&"$held" | wc -c) == 15999999))
    finish
    succeeded
}

@test "a failure ends the ranks while nobody reads mpiexec's output" {
    start_unread mpiexec -n 2 sh -c "$noisy_ranks; exec yes"
    local ranks=("$(process_of 0)" "$(process_of 1)")
    touch go
    eventually grep -q pipe_write "/proc/${ranks[0]}/wchan"
    kill -KILL "${ranks[1]}"
    eventually gone "${ranks[@]}"
    exec {reader}<out {held}<&-
    cat <&"$reader" >/dev/null
    finish
    failed "rank 1"
}

@test "so does MPIEXEC_TIMEOUT, and then mpiexec ends too" {
    MPIEXEC_TIMEOUT=3 start_unread mpiexec -n 2 sh -c "$noisy_ranks; exec yes"
    local ranks=("$(process_of 0)" "$(process_of 1)")
    touch go
    finish
    failed "timed out"
    gone "${ranks[@]}"
}

@test "a stopped rank is called by more peers than one of the kernel's queues holds" {
    ((EUID == 0)) || skip "it needs root"
    build resources
    UCX_TLS=tcp,self launch unshare --net bash -ec 'ip link set lo up
        echo 2 >/proc/sys/net/core/somaxconn
        exec mpiexec -n 16 "$0" to-stopped' "$programs/resources"
    succeeded passed
}

@test "a proxy waits for its secret, as from an mpiexec that is stopped" {
    printf '#!/bin/sh\nwhile [ "${1#\\"}" = "$1" ]; do shift; done\n(sleep 31; cat) | sh -c "exec $*"\n' >remote
    chmod +x remote
    launch mpiexec -launcher ssh -launcher-exec "$PWD/remote" -hosts 127.0.0.2 -localhost 127.0.0.1 -n 1 echo passed
    succeeded passed
}
