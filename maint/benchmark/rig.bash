# For the benchmark scripts: the measuring program on each MPI, and the links to run it over.

maint/set-up mpich libmpich-dev jq iproute2 gnuplot-nox libfftw3-dev valgrind >&2
maint/fetch-peers build/peers >&2
work=$PWD/build/bench
mkdir -p "$work"

declare -A mpiexec=([plaintext]=mpiexec.mpich [naive]=mpiexec.mpich)
build/install/bin/mpicc -O2 src/tool/measure/*.c -o "$work/chacha20"
for library in chacha20 auto unsealed; do
    mpiexec[$library]=$PWD/build/install/bin/mpiexec
    [[ $library == chacha20 ]] || cp "$work/chacha20" "$work/$library"
done
mpicc.mpich -O2 src/tool/measure/*.c -o "$work/plaintext"
mpicc.mpich -O2 src/tool/measure/*.c maint/benchmark/naive.c -lsodium -o "$work/naive"
if [[ -d build/peers/conda ]]; then
    MPICH_CC=cc build/peers/conda/bin/mpicc -O2 src/tool/measure/*.c -Wl,-rpath,"$PWD/build/peers/conda/lib" \
        -o "$work/mpich5"
    mpiexec[mpich5]=$PWD/build/peers/conda/bin/mpiexec
fi

# Fails if conda-forge's Open MPI has not been fetched.
open_mpi=$PWD/build/peers/openmpi-5
add_open_mpi() {
    [[ -d $open_mpi ]] || return
    mpiexec[openmpi]=$open_mpi/bin/mpiexec
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_CC=cc
}

# rivals_on LINK: the libraries that summarise_rivals compares.
rivals_on() {
    echo chacha20 plaintext auto
    [[ $1 != shm || -z ${mpiexec[openmpi]-} ]] || echo unsealed openmpi
}

namespace=secure-bench-$$-
remove_namespaces() {
    for rank in 0 1; do ip netns delete "$namespace$rank" 2>/dev/null || true; done
}
trap remove_namespaces EXIT

# make_namespaces {tcp|tcp10|tcp1}: the number is a limit in Gb/s.
make_namespaces() {
    remove_namespaces
    for rank in 0 1; do ip netns add "$namespace$rank"; done
    ip link add wire netns "${namespace}0" mtu 9000 type veth peer name wire netns "${namespace}1" mtu 9000
    for rank in 0 1; do
        ip -n "$namespace$rank" address add "192.0.2.$((rank + 1))/24" dev wire
        cat /proc/sys/kernel/random/uuid >"$work/boot-id-$rank"
        ip -n "$namespace$rank" link set lo up
        ip -n "$namespace$rank" link set wire up
        [[ $1 == tcp ]] || tc -n "$namespace$rank" qdisc add dev wire root tbf rate "${1#tcp}gbit" burst 512k latency 20ms
    done
    sleep 2 # until the kernel says that the link is up, a rank passes it over
}

# measure LINK LIBRARY {TEST SIZE}...: a line of JSON for each result. $ranks and $binding
# replace two ranks on a core each, and on TCP, nodes=2 lets a namespace's ranks share memory.
# $program names one in $work that takes no arguments and gives one result, and $group one that is
# built for each library. Standard error is left in $work/errors.
measure() {
    local settings=() launch=(--bind-to "${binding-core}" -n "${ranks-2}")
    [[ $2 != auto ]] || settings+=(MPIR_CVAR_CH4_SECURE_CIPHER=auto)
    [[ $2 != unsealed ]] || settings+=(MPIR_CVAR_CH4_SECURE_SCOPE=network)
    case $1 in
    shm) settings+=("UCX_TLS=sm,self") ;;
    tcp | tcp10 | tcp1)
        settings+=("UCX_TLS=${nodes+sm,}tcp,self" UCX_NET_DEVICES=wire "MPIR_CVAR_NUM_CLIQUES=${nodes-${ranks-2}}")
        # With a boot id for each namespace, shared memory stays inside it.
        # shellcheck disable=SC2016 # for the ranks' shells
        launch+=(sh -c 'exec ip netns exec "$0$((PMI_RANK % 2))" sh -c "$@"' "$namespace"
            'mount --bind "$0$((PMI_RANK % 2))" /proc/sys/kernel/random/boot_id && exec "$@"' "$work/boot-id-")
        ;;
    *) launch+=(-f "$1" -ppn 1) ;;
    esac
    local command=("$work/${group+$group.}$2" "${seconds-0.2}" "${@:3}") results=$((($# - 2) / 2))
    [[ -z ${program-} ]] || command=("$work/$program") results=1
    : >"$work/output"
    # Left in place, a loaded module would put our library under the baselines too.
    env -u LD_LIBRARY_PATH -u LD_AUDIT "${settings[@]}" MPIEXEC_TIMEOUT=300 "${mpiexec[$2]}" "${launch[@]}" \
        "${command[@]}" </dev/null >>"$work/output" 2>"$work/errors" &
    local job=$!
    grep --max-count "$results" '^{"test"' <(tail --lines +1 --follow --pid "$job" --sleep-interval 0.1 "$work/output") \
        >"$work/results" || true
    # On TCP, plaintext MPICH can hang in MPI_Finalize.
    timeout 1 tail --pid "$job" --sleep-interval 0.05 --follow /dev/null || kill "$job" 2>/dev/null || true
    wait "$job" || true
    if (($(wc -l <"$work/results") != results)); then
        cat "$work/errors" >&2
        echo "$2 gave no result for some tests on $1" >&2
        return 1
    fi
    cat "$work/results"
}

# labelled LINK LIBRARY ROUND: adds those to each result.
labelled() {
    jq --compact-output --arg link "$1" --arg library "$2" --argjson round "$3" '{$link, $library, $round} + .'
}

# summarise NAME: from $work/NAME.jsonl, with ratios to the library "plaintext" or "generic".
summarise() {
    {
        printf '%s\t' link test size library figure ratio lowest highest
        echo "p99 us"
        jq --slurp --raw-output --from-file maint/benchmark/summary.jq "$work/$1.jsonl"
    } | tee "$work/$1.tsv" | expand --tabs 7,28,37,49,61,69,77,86
}

# summarise_rivals NAME: likewise, with ratios to plaintext MPICH and to Open MPI, and their geometric means.
summarise_rivals() {
    jq --slurp --raw-output --from-file maint/benchmark/wide/summary.jq "$work/$1.jsonl" |
        tee "$work/$1.tsv" | expand --tabs 7,30,39,52,62,70,83
}
