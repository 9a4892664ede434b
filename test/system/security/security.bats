# The job secret, and records that were tampered with.

# shellcheck source=test/system/common.bash
source "$BATS_TEST_DIRNAME/../common.bash"

setup() {
    build traffic
    build show_secret
}

# flipped LINK RECORD SIZE BYTE: rank 2 of 3 sends that record with one bit changed.
flipped() {
    local -A links=([tcp]=auto [ucx]=ucx)
    build bad_network -shared -fPIC -ldl
    UCX_TLS=tcp,self MPIR_CVAR_CH4_SECURE_LINK=${links[$1]} FLIP_RECORD=$2 FLIP_SIZE=$3 FLIP_BYTE=$4 \
        launch mpiexec -n 2 "$programs/traffic" ignoring-errors : \
        -n 1 -env LD_PRELOAD "$programs/bad_network" "$programs/traffic" ignoring-errors
}

@test "control: the job passes when no bit is changed" {
    for link in tcp ucx; do
        flipped "$link" 0 0 0
        succeeded passed
    done
}

@test "one changed bit in the text, the tag or the header ends the job" {
    for byte in 0 -5 -1; do
        flipped tcp 1 0 "$byte"
        failed authentication "from rank 2 to rank 0"
        lacks passed
    done
}

@test "one changed bit in bulk data ends the job, also on a connection through UCX" {
    for link in tcp ucx; do
        flipped "$link" 1 8000 4321
        failed authentication "from rank 2 to rank"
        lacks passed
    done
}

@test "one changed bit in a datagram is counted, and ends nothing" {
    export FLIP_HANDLER=1 MPIR_CVAR_CH4_SECURE_{SUMMARY=yes,MAX_CONNECTIONS=0}
    for byte in 0 4321 -20 -1; do
        flipped ucx 1 8000 "$byte"
        succeeded passed packets_rejected=1 datagrams_resent=1
    done
}

@test "one changed bit in a TCP frame's length or check ends the job" {
    for byte in 1 6; do
        FLIP_FRAME=1 flipped tcp 1 0 "$byte"
        failed authentication "from rank 2 to rank 0" "its length was altered"
        lacks passed
    done
}

@test "each job has a fresh secret, the same for all its ranks" {
    first=$(mpiexec "${two_proxies[@]}" -n 4 "$programs/show_secret" | sort -u)
    second=$(mpiexec -n 1 "$programs/show_secret")
    [[ $first =~ ^[0-9a-f]{64}$ && $second =~ ^[0-9a-f]{64}$ && $first != "$second" ]]
}

# shellcheck disable=SC2016 # for the ranks' shells
@test "several ranks whose secret a script has taken fail in MPI_Init, and say what to do" {
    launch mpiexec -n 2 sh -c '"$0" >/dev/null && exec "$1" all' "$programs/show_secret" "$programs/traffic"
    failed "no job secret" "mpich-secure's mpiexec" Init
}

@test "another MPI's mpiexec gives no secret" {
    needs mpiexec.mpich
    launch mpiexec.mpich -n 2 "$programs/traffic" all
    failed "no job secret"
}

@test "ranks with different secrets refuse each other's cards" {
    # The inner mpiexec is only a source of another secret, for a rank of the outer job.
    # shellcheck disable=SC2016 # for the inner shells
    launch mpiexec -n 1 "$programs/traffic" all : -n 1 sh -c \
        'exec mpiexec -n 1 env PMI_FD="$PMI_FD" PMI_RANK=1 PMI_SIZE=2 "$0" all' "$programs/traffic"
    failed "authentication failed for the card" "another job secret"
}

@test "ranks that are told different nodes refuse each other's cards" {
    launch mpiexec -n 2 "$programs/traffic" all : -n 1 -env MPIR_CVAR_NUM_CLIQUES 2 "$programs/traffic" all
    failed "authentication failed for the card" "told different hosts"
}

@test "ranks with different ciphers fail in MPI_Init, and name both" {
    build faults
    launch mpiexec -n 3 "$programs/faults" outside-mpi : \
        -n 1 -env MPIR_CVAR_CH4_SECURE_CIPHER aes256gcm "$programs/faults" outside-mpi
    failed "its cipher is AES-256-GCM, and ours is ChaCha20-Poly1305"
}

# dump_core VARIABLE=VALUE...: rank 0 crashes, and $output says how many of its keys are in the dump.
dump_core() {
    rm -f core* notes
    # shellcheck disable=SC2016 # for the inner shell
    launch env UCX_TLS=tcp,self MPIR_CVAR_CH4_SECURE_REKEY_RECORDS=5 "$@" mpiexec \
        -n 1 -env KEY_NOTES notes sh -c 'ulimit -c unlimited; LD_PRELOAD=$0/note_keys exec "$0/faults" crash' \
        "$programs" : -n 1 "$programs/faults" crash
    run "$programs/find_keys" notes core*
}

@test "a core dump has no key, with any provider and cipher" {
    [[ $(</proc/sys/kernel/core_pattern) =~ ^core[^/]*$ && $(ulimit -Hc) == unlimited ]] ||
        skip "core dumps do not go to the working folder"
    build faults
    build find_keys
    build note_keys -shared -fPIC -ldl
    cd "$BATS_TEST_TMPDIR"
    for provider in $(mpisecure info | awk '/known-answer/ { print $1 }'); do
        for cipher in chacha20poly1305 aes256gcm; do
            dump_core MPIR_CVAR_CH4_SECURE_{PROVIDER="$provider",CIPHER="$cipher"}
            succeeded "found 0 of"
        done
    done
    if mpisecure info --json | jq -e .has_aegis; then
        for cipher in aegis256 aegis128l; do
            dump_core MPIR_CVAR_CH4_SECURE_CIPHER=$cipher
            succeeded "found 0 of"
        done
    fi
    # The control: where the kernel is not told to leave them out, the search finds them.
    dump_core DUMP_KEYS=1
    succeeded found
    lacks "found 0 of"
}
