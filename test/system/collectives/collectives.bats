# The netmod's own collectives, and the examples that use them.
# shellcheck disable=SC2030,SC2031 # each test has its own output

# shellcheck source=test/system/common.bash
source "$BATS_TEST_DIRNAME/../common.bash"

# On what MPICH takes for two nodes.
passes_with() {
    export MPIR_CVAR_NUM_CLIQUES=2 MPIR_CVAR_CH4_SECURE_{BCAST="$1",ALLGATHER="$2",ALLTOALL="$3"}
    passes 5 collectives forms
    launch mpiexec -n 3 "$programs/collectives" threads
    succeeded passed
}

@test "every form of call, with the algorithms that are chosen" { passes_with auto auto auto; }
@test "the same relayed, and in order of arrival" { passes_with relay relay arrival; }
@test "the same with an allgather in order of arrival" { passes_with generic arrival generic; }
@test "the same by doubling" { passes_with generic doubling arrival; }
@test "the same with SCOPE=network" { MPIR_CVAR_CH4_SECURE_SCOPE=network passes_with relay relay arrival; }

# on_two_nodes RANKS CASE
on_two_nodes() {
    build collectives
    MPIR_CVAR_NUM_CLIQUES=2 launch mpiexec -n "$1" "$programs/collectives" "$2"
    succeeded passed
}

@test "a sum of floats has the same bits whichever rank is late" { on_two_nodes 5 same-bits; }
@test "a maximum of zeros has the same sign on every rank" {
    for ranks in 2 3 4; do passes $ranks collectives same-zero; done
}
@test "persistent calls start in any order, and outlive their arguments" { on_two_nodes 5 any-order; }
@test "a scatterv's receive count may be larger, and a smaller one is an error" { on_two_nodes 5 loose-counts; }
@test "a derived type is not packed whole" { on_two_nodes 3 packing; }

# sealed_by_each CASE: in hundredths of the 1 MiB block, from the most.
sealed_by_each() {
    MPIR_CVAR_CH4_SECURE_SUMMARY=yes launch mpiexec -n 8 "$programs/collectives" "$1"
    succeeded passed
    grep -oP 'bytes_sealed=\K\d+' <<<"$output" | sort -rn | awk '{ print int($1 * 100 / 2^20) }' | xargs
}

@test "a block is sealed once, where MPICH's own algorithms seal it at every hop" {
    build collectives
    [[ $(sealed_by_each one-bcast) == "100 0 0 0 0 0 0 0" ]]
    [[ $(sealed_by_each one-allgather) == "100 100 100 100 100 100 100 100" ]]
    [[ $(MPIR_CVAR_DEVICE_COLLECTIVES=none sealed_by_each one-allgather) == 700* ]]
}

@test "a call with wrong sizes ends the job, and is not completed by the next" {
    build collectives
    launch mpiexec -n 3 "$programs/collectives" wrong-size
    failed "different sizes to send and to receive"
}

@test "so do sizes that lead the ranks to different algorithms" {
    build collectives
    local case
    for case in "bcast 1048576 0 8" "bcast 1048576 3 0" "bcast 8 2 1048576" "allgather 300000 1 0" \
        "allgather 300000 2 17000000" "alltoall 1000 3 8" "alltoall 0 0 1000"; do
        read -r CALL SIZE ODD_RANK ODD_SIZE <<<"$case"
        export CALL SIZE ODD_RANK ODD_SIZE
        launch mpiexec -n 4 "$programs/collectives" different-sizes
        failed "gave a collective call different sizes"
    done
    for case in "bcast 8 0 1048576" "bcast 1048576 0 8" "allgather 8 3 300000" "allreduce 8 1 1048576" \
        "allreduce 1048576 0 2097152"; do
        read -r CALL SIZE ODD_RANK ODD_SIZE <<<"$case"
        MPIR_CVAR_NUM_CLIQUES=2 launch mpiexec -n 4 "$programs/collectives" different-sizes
        failed "gave a collective call different sizes"
    done
}

@test "ranks that differ in a shared setting are told so" {
    build traffic
    for setting in "ALLTOALL arrival" "SCOPE network"; do
        launch mpiexec -n 1 "$programs/traffic" all : \
            -n 1 -env "MPIR_CVAR_CH4_SECURE_${setting% *}" "${setting#* }" "$programs/traffic" all
        failed "ranks 0 and 1 differ" "${setting/ /:}"
    done
}

@test "bench measures collectives, with a late rank or random arrivals" {
    for skew in none late random; do
        launch mpisecure bench --tests alltoall,allgather,bcast,allreduce --sizes 1K --seconds 0.01 --pairs 2 \
            --skew "$skew" --skew-us 2000 --json -- -bind-to none
        jq -e --arg skew "$skew" '.skew == $skew and (.results | length == 4 and all(.p50_us > 0))' <<<"$output"
    done
}

@test "the conjugate-gradient example finds its known solution" {
    mpicc -O1 "$root/examples/conjugate_gradient.c" -o "$programs/cg" -lm
    launch mpiexec -n 3 "$programs/cg" 20
    succeeded '"test": "conjugate-gradient"'
}

@test "the bucket sort example sorts, also with fewer keys than ranks" {
    mpicc -O1 "$root/examples/bucket_sort.c" -o "$programs/bucket_sort"
    for keys in 2 1000003; do
        launch mpiexec -n 3 "$programs/bucket_sort" "$keys"
        succeeded '"test": "bucket-sort"'
    done
    launch mpiexec -n 2 "$programs/bucket_sort" many
    failed "the number of keys must be"
}

@test "the FFT example finds its known spectrum" {
    pkg-config fftw3 || skip "FFTW is not installed"
    mpicc -O1 "$root/examples/fft.c" -o "$programs/fft" -lfftw3 -lm
    launch mpiexec -n 4 "$programs/fft" 32
    succeeded '"test": "fft"'
    launch mpiexec -n 3 "$programs/fft" 32
    failed "multiple of the number of ranks"
}
