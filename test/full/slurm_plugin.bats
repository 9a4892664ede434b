# The Slurm plugin, which starts every task under the guard.
# shellcheck disable=SC2016 # for the tasks' shells

# shellcheck source=test/full/slurm.bash
source "$BATS_TEST_DIRNAME/slurm.bash"

guard=$SECURE_PREFIX/lib/mpich-secure/guard.so
plugin=$SECURE_PREFIX/lib/mpich-secure/spank.so
srun=("${alice[@]}" srun --nodes 2)

plugstack() {
    for host in host1 host2; do "$login" root $host tee /etc/slurm/plugstack.conf <<<"$*"; done
}

setup() {
    use_cluster
    [[ -e $plugin ]] || skip "it was built without Slurm's header"
    plugstack required "$plugin"
}

@test "every task and batch script has the guard, whatever --export says" {
    for export in ALL NONE HOME ALL,LD_AUDIT= "LD_AUDIT=$guard:$guard"; do
        launch "${srun[@]}" --export="$export" /usr/bin/printenv LD_AUDIT
        [[ $output == "$guard"$'\n'"$guard" ]] || fail "--export=$export"
    done
    launch "${alice[@]}" sbatch --wait --export=NONE --output out --wrap "printenv LD_AUDIT"
    [[ $(<out) == "$guard" ]]
}

@test "the user's own audit library stays" {
    echo 'unsigned la_version(unsigned version) { return version; }' | cc -shared -o own.so -x c -
    launch "${srun[@]}" --export="LD_AUDIT=$PWD/own.so" /usr/bin/printenv LD_AUDIT
    succeeded "$guard:$PWD/own.so"
}

@test "a program built for Debian's MPICH runs sealed with no module, and in clear without the plugin" {
    needs mpicc.mpich
    mpicc.mpich -o plain "$root/test/mpi/traffic.c"
    for pmi in pmi2 pmix; do
        captured "${alice[@]}" sbatch --wait --nodes 2 --export=NONE --output out --wrap "srun --mpi=$pmi ./plain all"
        succeeded
        grep -q passed out
        capture_is_sealed
    done
    plugstack
    # Between two hosts it often hangs in MPI_Finalize, so it is not awaited.
    start_capture
    "${alice[@]}" sbatch --nodes 2 --export=NONE --wrap "srun --mpi=pmi2 /usr/bin/env UCX_TLS=tcp,self ./plain all"
    eventually capture_is_readable 2>/dev/null
    stop_capture
    "${alice[@]}" scancel --me --full --signal KILL
}

@test "a program built for Open MPI is stopped" {
    echo 'int MPI_Init(int*, char***), MPI_Finalize(void); int main(void) { return MPI_Init(0, 0) + MPI_Finalize(); }' |
        cc -x c - -l:libmpi.so.40 || skip "Open MPI's library is not installed"
    launch "${srun[@]}" --export=NONE --mpi=pmix ./a.out
    failed "another MPI library" libmpi.so.40
}

@test "no task starts on a node that lacks the guard" {
    give_own_folder host2 "${guard%/*}"
    "$login" root host2 rm "$guard"
    launch "${srun[@]}" sh -c 'echo "ran on $(hostname)"'
    "$login" root host2 umount --lazy "${guard%/*}"
    failed "no task may start without the guard $guard"
    lacks "ran on host2"
}

@test "an argument in plugstack.conf is pointed out" {
    plugstack required "$plugin" enforce=no
    launch "${srun[@]}" true
    failed "takes no argument" enforce=no
}
