# What a rank has started finishes although it then stays out of MPI.

# shellcheck source=test/system/common.bash
source "$BATS_TEST_DIRNAME/../common.bash"

setup() { cd "$BATS_TEST_TMPDIR" || return; }

@test "a small send arrives while its sender computes, even the pair's first" { passes 2 away small-sends; }
@test "so does a large send that has returned" { passes 2 away large-sends; }

@test "so does a burst, although its messages share records" {
    MPIR_CVAR_CH4_SECURE_SUMMARY=yes passes 2 away bursts
    # Of 48,000 messages.
    (($(grep -oP 'records_sealed=\K\d+' <<<"$output" | sort -n | tail -n 1) < 40000))
}

@test "and blocking sends in a row, which share records too" {
    MPIR_CVAR_CH4_SECURE_SUMMARY=yes passes 2 away sends-in-a-row
    # Of 20,100 messages.
    (($(grep -oP 'records_sealed=\K\d+' <<<"$output" | sort -n | tail -n 1) < 18000))
}

@test "MPI_Win_post does not return with its message unsent" { passes 2 away post; }
@test "nor does MPI_Win_complete" { passes 2 away complete; }

@test "MPI_Finalize does not wait for a job from which it has disconnected" {
    passes 1 away parent-finalizes
    passes 1 away child-finalizes
}

@test "the same holds through UCX" {
    build away
    for case in small-sends bursts large-sends post; do
        UCX_TLS=tcp MPIR_CVAR_CH4_SECURE_LINK=ucx launch mpiexec -n 2 "$programs/away" "$case"
        succeeded passed
    done
}
