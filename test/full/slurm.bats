# Debian's Slurm and munge, with a node in each of two network namespaces.
# shellcheck disable=SC2016 # for the tasks' shells

# shellcheck source=test/system/two_hosts.bash
source "$BATS_TEST_DIRNAME/../system/two_hosts.bash"

export SLURM_CONF=$work/slurm.conf

# daemon NAMESPACE COMMAND...
daemon() {
    ip netns exec "$@" >>"$work/daemons.log" 2>&1 3>&- &
    echo $! >>"$work/daemons"
}

nodes_are_idle() {
    [[ $(ip netns exec "$near" sinfo --noheader --format '%D %t' 2>/dev/null) == "2 idle" ]]
}

setup_file() {
    [[ -x /usr/sbin/slurmctld && -x /usr/sbin/slurmd && -x /usr/sbin/munged ]] || return 0
    make_hosts
    [[ -e $work/daemons ]] || return 0
    # Short, because sockets go in it.
    local state
    state=$(mktemp -d)
    echo "$state" >"$work/state"
    chmod 755 "$state"
    (umask 077 && head -c 128 /dev/urandom >"$state/munge.key")
    mkdir "$state"/{near,far}
    # `ip netns exec` hides the machine's cgroups, and none is used.
    echo CgroupPlugin=cgroup/v1 >"$work/cgroup.conf"
    cat >"$SLURM_CONF" <<TEXT
ClusterName=test
SlurmctldHost=$(hostname -s)($near_address)
AuthInfo=socket=$state/munge
SlurmUser=root
StateSaveLocation=$state
SlurmdSpoolDir=$state/%n
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName=near NodeHostname=near NodeAddr=$near_address CPUs=4
NodeName=far NodeHostname=far NodeAddr=$far_address CPUs=4
PartitionName=all Nodes=near,far Default=yes
TEXT
    daemon "$near" /usr/sbin/munged --foreground --force --socket "$state/munge" --key-file "$state/munge.key" \
        --pid-file "$state/munge.pid" --seed-file "$state/munge.seed"
    eventually test -S "$state/munge"
    daemon "$near" /usr/sbin/slurmctld -D -i
    daemon "$near" /usr/sbin/slurmd -D -N near
    daemon "$far" /usr/sbin/slurmd -D -N far
    log=$work/daemons.log eventually nodes_are_idle
}

teardown_file() {
    remove_hosts
    [[ ! -e $work/state ]] || rm -rf "$(<"$work/state")"
}

setup() {
    [[ -e $SLURM_CONF ]] || skip "it needs root, network namespaces, Slurm and munge"
    use_hosts
    cd "$BATS_TEST_TMPDIR" || return
    mpisecure keygen
    srun=(ip netns exec "$near" srun --nodes 2)
    # mpiexec inside an allocation, where it starts its proxies with srun.
    mpiexec=(env -u HYDRA_LAUNCHER_EXTRA_ARGS
        ip netns exec "$near" salloc --quiet --nodes 2 --ntasks 4 mpiexec -localhost "$near_address")
}

@test "srun --mpi=pmi2 runs a job with the key file, and a capture has no payload" {
    start_capture
    MPIR_CVAR_CH4_SECURE_VERBOSE=yes PRIVATE="private value" launch "${srun[@]}" --mpi=pmi2 -n 4 "$programs/traffic" all
    stop_capture
    succeeded passed "over tcp/wire"
    (($(stat -c %s "$capture") > 7000000))
    run ! grep -qa "confidential .* data" "$capture"
    # The control, and a limit that doc/security.md states: Slurm's own traffic is in clear.
    grep -qaF "private value" "$capture"
}

@test "mpiexec in an allocation does too, and its environment and output stay private" {
    start_capture
    PRIVATE="private value" launch "${mpiexec[@]}" sh -c 'echo "$PRIVATE on $SLURMD_NODENAME"; "$0" all' "$programs/traffic"
    stop_capture
    succeeded passed "private value on far"
    grep -qaF hydra_pmi_proxy "$capture"
    run ! grep -qa "confidential .* data\|private value" "$capture"
}

@test "without a key file, both say how to make one" {
    rm "$key"
    launch "${srun[@]}" --mpi=pmi2 -n 2 "$programs/traffic" all
    failed "mpisecure keygen"
    launch "${mpiexec[@]}" "$programs/traffic" all
    failed "mpisecure keygen" "-launcher ssh"
}

@test "nodes with different key files say so" {
    XDG_CONFIG_HOME=$PWD/far mpisecure keygen
    mv config near
    launch "${srun[@]}" --mpi=pmi2 -n 2 sh -c 'XDG_CONFIG_HOME=$PWD/$SLURMD_NODENAME exec "$0" all' "$programs/traffic"
    failed "authentication failed for the card" "key files differ"
}

@test "two jobs with one key file share no key but that" {
    build note_keys -shared -fPIC -ldl
    for notes in first second; do
        launch "${srun[@]}" --mpi=pmi2 -n 2 env KEY_NOTES=$notes LD_PRELOAD="$programs/note_keys" "$programs/traffic" all
        succeeded passed
        od -An -v -tx1 -w32 $notes | tr -d ' ' | sort -u >$notes.keys
    done
    (($(wc -l <first.keys) >= 7))
    [[ $(comm -12 first.keys second.keys) == "$(awk -F: '{ print $3 }' "$key")" ]]
}

@test "sessions follow each other in a step" {
    build sessions
    for case in around-the-world one-stays-open leave-abruptly; do
        launch "${srun[@]}" --mpi=pmi2 -n 3 "$programs/sessions" $case
        succeeded passed
        lacks error
    done
}

@test "a step whose process manager disagrees with Slurm is refused" {
    launch "${srun[@]}" --mpi=pmi2 -n 2 env SLURM_PROCID=0 "$programs/traffic" all
    failed "but Slurm says task 0 of 2"
}

@test "srun without --mpi=pmi2 is pointed out" {
    build messages
    launch "${srun[@]}" -n 2 "$programs/messages" empty-datatype
    succeeded "use srun --mpi=pmi2"
}

# kill_a_task SRUN_OPTION...: Slurm itself would leave the other running.
kill_a_task() {
    build faults
    MPIR_CVAR_CH4_SECURE_TIMEOUT=86400 start "${srun[@]}" "$@" --mpi=pmi2 --unbuffered -n 2 "$programs/faults" waiting
    local other
    other=$(process_of 0)
    kill -KILL "$(process_of 1)"
    eventually gone "$other" "$job"
    finish
    failed "lost contact with rank 1"
}

@test "a killed rank ends a step, whatever the timeout" { kill_a_task; }

@test "so it does on shared memory" {
    UCX_TLS=sm,self kill_a_task --nodes 1
    has "its process has ended"
}

@test "a step and a job under mpiexec connect" {
    build meet
    export MEETING_PLACE=$PWD/place
    start "${srun[@]}" --mpi=pmi2 -n 2 "$programs/meet" server
    across mpiexec -launcher ssh -n 2 "$programs/meet" client
    succeeded passed
    finish
    succeeded passed
    rm place
    start ip netns exec "$far" mpiexec -n 1 "$programs/meet" server
    launch "${srun[@]}" --mpi=pmi2 -n 2 "$programs/meet" client
    succeeded passed
    finish
}
