# Calls that move more than 2 GiB.

# shellcheck source=test/system/common.bash
source "$BATS_TEST_DIRNAME/../system/common.bash"

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    (($(awk '/^MemAvailable/ { print $2 }' /proc/meminfo) > 12000000)) || skip "needs 12 GB of free memory"
}

@test "MPI_Scatter" { passes 2 large scatter; }
@test "MPI_Ibcast" { passes 2 large broadcast; }
@test "MPI_Allgatherv" { passes 2 large allgatherv; }
@test "MPI_Reduce_scatter_block" { passes 2 large reduce-scatter; }
@test "MPI_Put_c, MPI_Accumulate_c and MPI_Get_c" { passes 2 large one-sided; }
@test "MPI_File_read_all" { passes 1 large read-file; }
