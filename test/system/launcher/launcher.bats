# mpiexec and its proxies on one machine: what stays as in MPICH, strays, and deaths.
# shellcheck disable=SC2016 # for the ranks' shells

# shellcheck source=test/system/common.bash
source "$BATS_TEST_DIRNAME/../common.bash"

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    # Stands for ssh or rsh: runs the command here, through a shell.
    printf '#!/bin/sh\nwhile [ "${1#\\"}" = "$1" ]; do shift; done\nexec sh -c "exec $*"\n' >remote
    chmod +x remote
    over_tcp=(-launcher-exec "$PWD/remote" -hosts "127.0.0.1,127.0.0.2" -localhost 127.0.0.1)
    export HYDRA_LAUNCHER_AUTOFORK=0
}

@test "input, output, the environment and the exit code pass through -launcher-exec" {
    seq 10000 >numbers
    printf '127.0.0.1:1\n127.0.0.2:2\n' >hosts
    input=numbers launch mpiexec -launcher ssh -launcher-exec "$PWD/remote" -f hosts -localhost 127.0.0.1 \
        -prepend-rank -wdir /usr -genv WORD given -errfile-pattern "$PWD/errors.%r" -n 3 \
        sh -c '[ "$PMI_RANK" != 0 ] || wc -l; echo "$WORD in $PWD"; echo oh >&2; exit $((PMI_RANK == 2 ? 7 : 0))'
    ((status == 7))
    has "[0] 10000" "[2] given in /usr"
    [[ $(cat errors.1) == *oh ]]
}

@test "megabytes of output arrive whole" {
    [[ $(mpiexec "${over_tcp[@]}" -n 1 seq 1000000 </dev/null | cksum) == "$(seq 1000000 | cksum)" ]]
}

@test "a signal to mpiexec reaches every rank" {
    start mpiexec "${over_tcp[@]}" -n 2 sh -c \
        'trap "echo signalled $PMI_RANK; exit" USR1; echo "ready: rank $PMI_RANK is process $$"; sleep 300 & wait'
    process_of 1
    kill -USR1 "$(parent_of "$(parent_of "$(process_of 0)")")"
    finish
    has "signalled 0" "signalled 1"
}

@test "a host that has stopped reading its input holds up no other host's output" {
    mkfifo input go
    exec {input_end}<>input
    HYDRA_LAUNCHER_AUTOFORK=1 start sh -c 'exec "$@" <input' - mpiexec "${two_proxies[@]}" -n 2 sh -c \
        'echo "ready: rank $PMI_RANK is process $$"
        if [ "$PMI_RANK" = 0 ]; then head -c 1000000 | wc -c; else read -r _ <go; echo "still heard"; fi'
    local its_proxy
    its_proxy=$(parent_of "$(process_of 0)")
    kill -STOP "$its_proxy"
    # More than a socket holds, and less than mpiexec may read ahead.
    timeout 30 head -c 1000000 /dev/zero >&"$input_end" || { kill -CONT "$its_proxy" && false; }
    echo >go
    eventually grep -q "still heard" "$log" || { kill -CONT "$its_proxy" && false; }
    kill -CONT "$its_proxy"
    finish
    succeeded 1000000
}

@test "stray connections get nothing, time out, and leave the job running" {
    mkfifo "done"
    start mpiexec "${over_tcp[@]}" -n 2 sh -c \
        'echo "ready: rank $PMI_RANK is process $$"; [ "$PMI_RANK" = 0 ] || read -r _ <done; echo finished'
    port=$(tr '\0' ' ' <"/proc/$(parent_of "$(process_of 1)")/cmdline" | grep -oP 'control-port [^:]*:\K[0-9]+')
    exec {silent}<>"/dev/tcp/127.0.0.1/$port" {stock}<>"/dev/tcp/127.0.0.1/$port"
    printf '\0\0\0\0' >&"$stock" # all that MPICH's own proxy sends
    : <>"/dev/tcp/127.0.0.1/$port"
    # A real proxy, with another secret.
    printf 'mpich-secure job secret 1\n%064d\n' 0 >secret
    input=secret launch hydra_pmi_proxy --control-port "127.0.0.1:$port" --demux poll --pgid 0 \
        --secret-route "$(mpisecure info --json | jq .wire_version):stdin" --link-timeout 4 --proxy-id 0
    failed "unable to connect to mpiexec" "closed during the handshake"
    for stray in "$silent" "$stock"; do
        [[ $(timeout 100 cat <&"$stray" 2>/dev/null; echo "$?") == [01] ]] # 1 if it is reset
    done
    echo >"done"
    finish
    succeeded finished
}

@test "modes that cannot be protected are refused, with the alternative" {
    launch mpiexec -pmi-port -n 1 echo ran
    failed "-pmi-port is refused" "Leave it out"
    launch mpiexec -nameserver 127.0.0.1 -n 1 echo ran
    failed "-nameserver is refused" "in a file"
    launch mpiexec -launcher persist -hosts 127.0.0.1 -n 1 echo ran
    failed "-launcher persist is refused" "-launcher ssh"
}

@test "a launcher that is not private is given no secret and little environment, and works with a key file" {
    build traffic
    printf '#!/bin/sh\nenv >seen\nexec ./remote "$@" </dev/null\n' >rsh
    chmod +x rsh
    for launcher in rsh ssh; do
        rm -f "$key"
        launch mpiexec -launcher "$launcher" -launcher-exec ./rsh "${over_tcp[@]:2}" -n 2 "$programs/traffic" all
        failed "cannot carry a secret privately" "mpisecure keygen"
        mpisecure keygen
        launch mpiexec -launcher "$launcher" -launcher-exec ./rsh "${over_tcp[@]:2}" -n 2 "$programs/traffic" all
        succeeded passed
    done
    PRIVATE=value SLURM_JWT=PRIVATE _SLURM_SPANK_OPTION_a_b=kept launch mpiexec -launcher rsh -launcher-exec ./rsh "${over_tcp[@]:2}" -n 1 printenv PRIVATE
    succeeded value
    [[ $(<seen) == *PATH=* && $(<seen) == *_a_b=kept* && $(<seen) != *PRIVATE* ]]
}

@test "the option for srun that Slurm puts into an allocation's environment reaches no other launcher" {
    mpisecure keygen
    printf '#!/bin/sh\necho "given $*" >&2\nexec ./remote "$@"\n' >shows
    printf '#!/bin/sh\necho "given $*" >&2\nexit 1\n' >srun
    chmod +x shows srun
    export HYDRA_BOOTSTRAP=slurm HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher
    HYDRA_LAUNCHER_AUTOFORK=1 launch mpiexec -launcher fork -n 1 printenv HYDRA_LAUNCHER_EXTRA_ARGS
    succeeded --external-launcher
    launch mpiexec -launcher-exec ./srun "${over_tcp[@]:2}" true
    failed "--input none --external-launcher"
    HYDRA_LAUNCHER_EXTRA_ARGS="-4 --external-launcher -q"
    for launcher in ssh rsh; do
        launch mpiexec -launcher $launcher -launcher-exec ./shows "${over_tcp[@]:2}" echo ran
        succeeded ran "-4 -q 127.0.0.2"
    done
}

@test "AuthType in slurm.conf may lack its prefix" {
    echo "AuthType=munge AuthInfo=socket=$PWD/none" >slurm.conf
    SLURM_CONF=$PWD/slurm.conf launch mpisecure info
    [[ $output != *"built without it"* ]] || skip "it was built without MUNGE"
    succeeded "there is no socket $PWD/none"
    echo AuthType=slurm >slurm.conf
    SLURM_CONF=$PWD/slurm.conf launch mpisecure info
    succeeded "Slurm uses auth/slurm"
}

@test "a proxy with another key file says so, and the job ends" {
    mpisecure keygen
    XDG_CONFIG_HOME=$PWD/other mpisecure keygen
    printf '#!/bin/sh\nXDG_CONFIG_HOME=$PWD/other exec ./remote "$@"\n' >rsh
    chmod +x rsh
    launch mpiexec -launcher rsh -launcher-exec ./rsh "${over_tcp[@]:2}" -n 2 echo ran
    failed "the key files differ" "the launcher failed"
}

@test "a launcher that fails for a spawned group ends the job" {
    build processes
    printf '#!/bin/sh\ncase $* in *"--pgid 1"*) exit 255 ;; esac\nexec ./remote "$@"\n' >flaky
    chmod +x flaky
    launch mpiexec -launcher-exec ./flaky "${over_tcp[@]:2}" -n 2 "$programs/processes" spawn
    failed "the launcher failed"
}

# with_own_shm COMMAND...: as start. What the job leaves in /dev/shm is then in ./shm, if we are root.
with_own_shm() {
    mkdir -p shm
    if unshare --mount true 2>/dev/null; then
        start unshare --mount sh -c 'mount --bind shm /dev/shm && exec "$@"' - "$@"
    else
        start "$@"
    fi
}

shm_is_empty() {
    [[ -z $(ls -A shm) ]]
}

# kill_one {rank|proxy|mpiexec} CASE [RANKS]: every other process must go too. Each rank is
# behind a script, which hides how it ended.
kill_one() {
    build faults
    with_own_shm mpiexec "${over_tcp[@]}" -n "${3-4}" sh -c '"$0" "$1"; true' "$programs/faults" "$2"
    local rank all=()
    local -A found
    for ((rank = 0; rank < ${3-4}; rank++)); do
        found[rank]=$(process_of "$rank")
        found[script]=$(parent_of "${found[rank]}")
        found[proxy]=$(parent_of "${found[script]}")
        found[mpiexec]=$(parent_of "${found[proxy]}")
        all+=("${found[@]}")
    done
    run ! gone "${found[rank]}"
    kill -KILL "${found[$1]}"
    eventually gone "${all[@]}"
    finish
    failed
    shm_is_empty
}

@test "a killed rank ends the job, and leaves nothing behind" {
    kill_one rank busy
    kill_one rank outside-mpi
    for _ in {1..5}; do kill_one rank outside-mpi 2; done
    has "without calling MPI_Finalize"
}

@test "so does a rank that exits without MPI_Finalize, with its own code" {
    build faults
    launch mpiexec "${over_tcp[@]}" -n 2 "$programs/faults" desert
    failed "rank 0 on 127.0.0.1 exited with status 7 without calling MPI_Finalize"
    ((status == 7))
    HYDRA_LAUNCHER_AUTOFORK=1 launch mpiexec -n 1 "$programs/faults" desert
    ((status == 7))
    lacks MPI_Finalize
}

@test "a job that ends during MPI_Init leaves no file" {
    unshare --mount true || skip "it needs root"
    build faults
    export HYDRA_LAUNCHER_AUTOFORK=1
    say='echo "ready: rank $PMI_RANK is process $$"; exec "$@"'
    with_own_shm mpiexec -n 1 sh -c "$say" - "$programs/faults" busy : -n 1 sh -c "$say" - sleep 300
    eventually grep -q memfd: "/proc/$(process_of 0)/maps" # it has made its shared memory
    kill -KILL "$(process_of 1)"
    finish
    failed "rank 1 on"
    shm_is_empty
    with_own_shm mpiexec -n 1 touch /dev/shm/control
    finish
    run ! shm_is_empty
}

@test "so does a killed proxy" {
    kill_one proxy outside-mpi
    [[ $(<"$log") == *"lost the connection to proxy 1"* ]]
}

@test "so does a killed mpiexec" { kill_one mpiexec busy; }
