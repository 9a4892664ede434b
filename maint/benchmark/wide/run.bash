# For maint/bench --wide: every family of calls, at sizes drawn from $seed.
# shellcheck disable=SC2154 # maint/bench and rig.bash set what is not set here

# Each group is one run of one program. A test with a range of sizes gets one from each band.
declare -A groups=(
    [c]='send ssend bsend rsend any-source sends-in-a-row:131072 isend-burst:131072 to-self exchange
        exchange-by-tests sendrecv sendrecv-replace probe mprobe empty-iprobe:8 persistent partitioned
        vector indexed struct subarray barrier:8 bcast gather gatherv scatter scatterv allgather allgatherv
        alltoall alltoallv alltoallw reduce allreduce reduce-scatter reduce-scatter-block scan exscan
        neighbor-allgather neighbor-alltoall ibarrier:8 ibcast ialltoall iallreduce persistent-allreduce
        comm-dup:8 comm-split:8 comm-create:8 win-create:8 win-allocate:512 file-write-all file-read-all'
    [threads]='threads-one threads-two:512'
    [fortran]='f08-send f08-section f08-exchange f08-allreduce'
    [python]='py-Send py-send py-Allreduce py-allgather'
)
bands=(8 512 32768 2097152)

# draw GROUP: {TEST SIZE}..., with sizes that are even in their logarithm. TEST:BYTES has none above that.
draw() {
    local test band most
    for test in ${groups[$1]}; do
        RANDOM=$((seed + $(cksum <<<"$test" | cut -d ' ' -f 1)))
        most=${bands[-1]}
        [[ $test != *:* ]] || most=${test#*:}
        for ((band = 0; band == 0 || bands[band] < most; band++)); do
            echo "${test%:*} $RANDOM ${bands[band]} $((bands[band + 1] < most ? bands[band + 1] : most))"
        done
    done | awk -v only="${TESTS-}" '$1 ~ only { printf "%s %d ", $1, 8 * int($3 * ($4 / $3) ^ ($2 / 32768) / 8) }'
}

# build_programs LIBRARY C_COMPILER FORTRAN_COMPILER PYTHON [LIBMPI]: mpi4py's RPATH leads to its own
# MPI, so another has to be preloaded.
build_programs() {
    "$2" -O2 -pthread maint/benchmark/wide/*.c src/tool/measure/results.c -o "$work/c.$1"
    "$3" -O2 maint/benchmark/wide/wide.f90 -o "$work/fortran.$1"
    ln -sf "c.$1" "$work/threads.$1"
    # shellcheck disable=SC2016 # for the script
    printf '#!/bin/sh\nLD_PRELOAD=%q exec %q %q "$@"\n' "${5-}" "$4" "$PWD/maint/benchmark/wide/wide.py" >"$work/python.$1"
    chmod +x "$work/python.$1"
}

build_wide() {
    local library python=$PWD/build/peers/conda/bin/python
    [[ -x $python ]] || unset 'groups[python]'
    build_programs chacha20 build/install/bin/mpi{cc,fort} "$python" "$PWD/build/install/lib/libmpi.so.12"
    for library in auto unsealed; do
        for group in "${!groups[@]}"; do ln -sf "$group.chacha20" "$work/$group.$library"; done
    done
    build_programs plaintext mpi{cc,fort}.mpich "$python" libmpich.so.12
    add_open_mpi || return 0
    OMPI_FC=$(echo "$open_mpi"/bin/*-gfortran) build_programs openmpi "$open_mpi"/bin/{mpicc,mpifort,python}
}

# measure_wide LINK ROUND
measure_wide() {
    local group library drawn
    for group in "${!groups[@]}"; do
        read -ra drawn <<<"$(draw "$group")"
        ((${#drawn[@]} > 0)) || continue
        for library in $(rivals_on "$1"); do
            (cd "$work" && seconds=0.01 group=$group measure "$1" "$library" "${drawn[@]}") | labelled "${1##*/}" "$library" "$2"
        done
    done
}
