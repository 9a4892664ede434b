# The job secret, and records that were tampered with.

# shellcheck source=test/system/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

setup() {
    build traffic
    build show_secret
}

# flipped RECORD SIZE BYTE: rank 2 of 3 sends that record with one bit changed.
flipped() {
    build flip_bit -shared -fPIC -ldl
    FLIP_RECORD=$1 FLIP_SIZE=$2 FLIP_BYTE=$3 launch mpiexec -n 2 "$programs/traffic" ignoring-errors : \
        -n 1 -env LD_PRELOAD "$programs/flip_bit" "$programs/traffic" ignoring-errors
}

@test "control: the job passes when no bit is changed" {
    flipped 0 0 0
    succeeded passed
}

@test "one changed bit in the text, tag, job, epoch or sequence number ends the job" {
    for byte in 0 -25 -24 -10 -8; do
        UCX_TLS=sm,self flipped 1 0 "$byte"
        failed authentication "from rank 2 to rank 0"
        lacks passed
    done
}

@test "one changed bit in bulk data ends the job" {
    UCX_TLS=tcp,self flipped 1 100000 54321
    failed authentication "from rank 2 to rank 0"
    lacks passed
}

@test "each job has a fresh secret, the same for all its ranks" {
    first=$(mpiexec -launcher fork -hosts 127.0.0.1,127.0.0.2 -localhost 127.0.0.1 -n 4 "$programs/show_secret" | sort -u)
    second=$(mpiexec -n 1 "$programs/show_secret")
    [[ $first =~ ^[0-9a-f]{64}$ && $second =~ ^[0-9a-f]{64}$ && $first != "$second" ]]
}

@test "several ranks with no secret fail in MPI_Init, and say what to do" {
    launch mpiexec -n 2 env -u MPICH_SECURE_SECRET_FD "$programs/traffic" all
    failed "no job secret" "mpich-secure's mpiexec" Init
}

@test "another MPI's mpiexec gives no secret" {
    needs mpiexec.mpich
    launch mpiexec.mpich -n 2 "$programs/traffic" all
    failed "no job secret"
}

@test "a launcher that is not private is given no secret" {
    printf '#!/bin/sh\nexit 1\n' >"$BATS_TEST_TMPDIR/rsh"
    for launcher in "rsh" "ssh -launcher-exec $BATS_TEST_TMPDIR/rsh"; do
        # shellcheck disable=SC2086 # several arguments
        launch mpiexec -launcher $launcher -n 2 "$programs/traffic" all
        failed "no job secret"
    done
}

@test "ranks with different secrets refuse each other's cards" {
    # The inner mpiexec is only a source of another secret, for a rank of the outer job.
    # shellcheck disable=SC2016 # for the inner shells
    launch mpiexec -n 1 "$programs/traffic" all : -n 1 sh -c \
        'exec mpiexec -n 1 env PMI_FD="$PMI_FD" PMI_RANK=1 PMI_SIZE=2 "$0" all' "$programs/traffic"
    failed "authentication failed for the card" "another job secret"
}
