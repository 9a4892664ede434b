# Sessions that follow or overlap each other.

# shellcheck source=test/system/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

setup() {
    build sessions
    cd "$BATS_TEST_TMPDIR" || return
}

# on_two_hosts RANKS CASE
on_two_hosts() {
    launch mpiexec "${two_proxies[@]}" -n "$1" "$programs/sessions" "$2"
}

@test "sessions in a row, with traffic of every kind or with none" {
    passes 2 sessions in-a-row
    on_two_hosts 3 in-a-row
    succeeded passed
}

@test "a singleton has them too, before and after MPI_Init" {
    launch "$programs/sessions" around-the-world
    succeeded passed
}

@test "so has a job with a progress thread" {
    MPIR_CVAR_ASYNC_PROGRESS=1 on_two_hosts 2 around-the-world
    succeeded passed
}

@test "sessions that overlap each other and MPI_Init" { passes 2 sessions overlapping; }
@test "a communicator of only some ranks" { passes 3 sessions subgroups; }
@test "one rank keeps a session open while the others end theirs" { passes 3 sessions one-stays-open; }
@test "some ranks have sessions of their own in between" { passes 3 sessions some-work-alone; }
@test "threads with sessions of their own" { passes 2 sessions threads; }
@test "each session spawns" { passes 2 sessions spawn; }
@test "a session's errors go to its handler" { passes 1 sessions error-handlers; }
@test "a session tells its true thread level" { passes 1 sessions thread-levels; }
@test "memory and descriptors do not grow from session to session" { passes 2 sessions no-growth; }
@test "counters go on from session to session" { passes 2 sessions counters-go-on; }

@test "two sessions share no key but the job secret" {
    build note_keys -shared -fPIC -ldl
    launch mpiexec -n 2 env LD_PRELOAD="$programs/note_keys" "$programs/sessions" note-keys
    succeeded passed
    for notes in first second; do
        od -An -v -tx1 -w32 $notes | sort -u >$notes.keys
        (($(wc -l <$notes.keys) >= 6))
    done
    (($(comm -12 first.keys second.keys | wc -l) == 1))
}

@test "_exit and exec after the last session count as finalized" {
    on_two_hosts 3 leave-abruptly
    succeeded passed
}

@test "a rank that exits in a later session ends the job" {
    on_two_hosts 2 desert-later
    failed "without calling MPI_Finalize"
}

@test "so does a session that waits for ranks that have ended" {
    launch mpiexec -n 2 "$programs/sessions" start-alone
    failed "has already ended"
    on_two_hosts 2 start-alone
    failed "has already ended"
}
