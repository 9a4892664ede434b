# Sessions that follow or overlap each other.

# shellcheck source=test/system/common.bash
source "$BATS_TEST_DIRNAME/../common.bash"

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

@test "a session after MPI_Finalize shares no key with it but the job secret" {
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

@test "so does a communicator that waits for a rank that has ended" {
    for case in last-never-{starts,returns}; do
        launch mpiexec -n 2 "$programs/sessions" "$case"
        failed "rank 1 has already ended"
        on_two_hosts 4 "$case"
        failed "rank 3 has already ended"
    done
}

# waits_for_nobody RANKS CASE
waits_for_nobody() {
    passes "$1" sessions "$2"
    on_two_hosts "$@"
    succeeded passed
    UCX_TLS=tcp,self MPIR_CVAR_CH4_SECURE_LINK=ucx on_two_hosts "$@"
    succeeded passed
    lacks "UCX  "
}

@test "a session needs no call from the ranks that it does not use" { waits_for_nobody 3 first-makes-no-call; }
@test "a session opens and closes before another rank has begun" { waits_for_nobody 3 take-turns; }
@test "a finalize returns while another rank's session is open" { waits_for_nobody 3 close-in-turn; }
@test "a rank exits after its last session, and the others go on" { waits_for_nobody 3 first-leaves-early; }
@test "MPI_Init makes progress for a session" { waits_for_nobody 3 send-across-init; }
@test "a session's communicators end with the last session" { passes 2 sessions many-left-over; }
@test "a window that a session has not freed takes nothing from the next one's" { passes 2 sessions window-left-over; }

@test "ranks that start with a session notice that their settings differ" {
    launch mpiexec -n 1 "$programs/sessions" in-a-row : -n 1 -env MPIR_CVAR_CH4_SECURE_BCAST relay "$programs/sessions" in-a-row
    failed "differ in a setting that all must share"
}
