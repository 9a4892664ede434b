# Launchers that are neither srun nor ours, and what PMIx cannot do.

# shellcheck source=test/full/slurm.bash
source "$BATS_TEST_DIRNAME/slurm.bash"

allocation=("${alice[@]}" salloc --quiet --nodes 2 --ntasks 4)

use_open_mpi() {
    local bin=${SECURE_PEERS-}/openmpi/usr/bin
    mpirun=("$bin/orterun" --launch-agent "$bin/orted")
    # Open MPI 5's launcher is PRRTE.
    [[ ! -e $bin/prterun ]] || mpirun=(env OMPI_PRTERUN="$bin/prterun" "$bin/mpirun.openmpi" --launch-agent "$bin/prted")
    "${alice[@]}" test -x "$bin/mpirun.openmpi" || skip "Open MPI's mpirun is not there for every user to run"
    mpirun+=(--oversubscribe --bind-to none)
    build placement
}

use_open_mpi_in_slurm() {
    use_open_mpi
    launch "${allocation[@]}" "${mpirun[@]}" -np 1 true
    [[ $output != *"requires a minimum Slurm version"* ]] ||
        skip "this Open MPI cannot read the version of Debian's Slurm, and so starts nothing in an allocation"
}

@test "Open MPI's mpirun runs one sealed job in an allocation, and is warned of" {
    use_open_mpi_in_slurm
    captured "${allocation[@]}" "${mpirun[@]}" --map-by node -np 4 "$programs/traffic" all
    succeeded passed "this launcher is not mpich-secure's"
    capture_is_sealed
    launch "${allocation[@]}" "${mpirun[@]}" --map-by node -np 1 "$programs/placement" show : -np 2 "$programs/placement" show
    succeeded "rank 0 of 3: 2 on the node of rank 0, application 0" "application 1"
}

# Its daemons share a core with the ranks, which makes a disconnect overtake a finalize.
@test "under it, MPI starts again and again" {
    use_open_mpi_in_slurm
    build sessions
    local core
    core=$(taskset --cpu-list --pid $$ | grep -oE '[0-9]+$')
    for case in after-the-world{,,,,} around-the-world{,,,,} in-a-row{,,,,} one-stays-open leave-abruptly; do
        launch "${allocation[@]}" taskset --cpu-list "$core" "${mpirun[@]}" --map-by node -np 3 "$programs/sessions" "$case"
        succeeded passed
    done
}

@test "outside one it needs the key file, and says so" {
    use_open_mpi
    rm -f "$key"
    launch "${alice[@]}" "${mpirun[@]}" -np 2 "$programs/placement" show
    failed "2 ranks but no job secret" "mpisecure keygen"
    "${alice[@]}" mpisecure keygen
    MPIR_CVAR_CH4_SECURE_VERBOSE=yes launch "${alice[@]}" "${mpirun[@]}" -np 2 "$programs/placement" show
    succeeded "rank 1 of 2: 2 on the node" "with ChaCha20-Poly1305"
    build sessions
    launch "${alice[@]}" "${mpirun[@]}" -np 3 "$programs/sessions" in-a-row
    succeeded passed
    launch "${alice[@]}" "${mpirun[@]}" -np 2 "$programs/placement" abort
    ((status == 7))
}

@test "another MPICH's mpiexec runs one sealed job in an allocation" {
    needs mpiexec.mpich
    captured "${allocation[@]}" mpiexec.mpich -n 4 "$programs/traffic" all
    succeeded passed "this launcher is not mpich-secure's"
    capture_is_sealed
}

@test "so does conda-forge's" {
    "${alice[@]}" test -x "${SECURE_PEERS-}/conda/bin/mpiexec" || skip "it has not been fetched"
    # With three ranks on one node and one on the other, it describes the job in a later form.
    captured "${allocation[@]}" "$SECURE_PEERS/conda/bin/mpiexec" -n 4 "$programs/traffic" all
    succeeded passed "this launcher is not mpich-secure's"
    capture_is_sealed
}

@test "a rank that cannot use PMIx fails, and does not run as a job of its own" {
    build placement
    launch "${alice[@]}" srun --nodes 2 --mpi=pmix unshare --user --map-current-user --net "$programs/placement" show
    failed "this job's launcher speaks PMIx, and we cannot join it" "--mpi=pmi2"
    lacks "of 1"
    # As in a container that lacks the library. Other jobs do not need it.
    library=$(realpath "$(cc -print-file-name=libpmix.so.2)")
    # shellcheck disable=SC2016 # for the tasks' shells
    without=(unshare --user --map-root-user --mount sh -c 'mount --bind /dev/null "$0" && exec "$@"' "$library")
    launch "${alice[@]}" srun --nodes 2 --mpi=pmix "${without[@]}" "$programs/placement" show
    failed "cannot load libpmix.so.2"
    lacks "of 1"
    launch "${alice[@]}" srun --nodes 2 --mpi=pmi2 "${without[@]}" "$programs/placement" show
    succeeded "rank 1 of 2"
}

# Whether Slurm loses the data of a fence is chance, so here rank 0 joins each and gives nothing.
@test "a rank that finds nothing in PMIx advises direct connections, or PMI-2" {
    build placement
    silent='import ctypes
pmix, collect = ctypes.CDLL("libpmix.so.2"), ctypes.create_string_buffer(1024)
pmix.PMIx_Init(None, None, ctypes.c_size_t(0))
pmix.PMIx_Info_load(collect, b"pmix.collect", ctypes.byref(ctypes.c_bool(True)), 1)
while pmix.PMIx_Fence(None, ctypes.c_size_t(0), collect, ctypes.c_size_t(1)) == 0: pass'
    # shellcheck disable=SC2016 # for the tasks' shells
    launch "${alice[@]}" srun --nodes 2 --mpi=pmix --kill-on-bad-exit \
        sh -c '[ "$SLURM_PROCID" = 0 ] && exec python3 -c "$0"; exec "$@"' "$silent" "$programs/placement" show
    failed "direct connections are off" "--mpi=pmi2"
    launch "${alice[@]}" srun --nodes 2 --mpi=pmix env MPIR_CVAR_CH4_SECURE_TIMEOUT=1 "$programs/placement" show
    failed TIMEOUT
    lacks "direct connections"
}

@test "a job that was started with PMIx says that it cannot spawn" {
    build processes
    launch "${alice[@]}" srun --nodes 2 --mpi=pmix "$programs/processes" spawn
    failed "a job that was started with PMIx cannot spawn"
}
