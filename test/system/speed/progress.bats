# What goes on while a rank is outside MPI. Nothing is timed: that rank stays away until the others
# have finished.

# shellcheck source=test/system/common.bash
source "$BATS_TEST_DIRNAME/../common.bash"

setup() {
    build progress -lm
}

# goes_on RANKS CASE [MPIEXEC_OPTION...]. The ranks keep step through files.
goes_on() {
    local links
    for links in sm,self tcp,self; do
        cd "$(mktemp -d "$BATS_TEST_TMPDIR/XXXXXX")" || return
        UCX_TLS=$links launch mpiexec "${@:3}" -n "$1" "$programs/progress" "$2"
        succeeded passed
    done
}

@test "a rank's first message is sent, and received, while it is away" {
    goes_on 5 send
    goes_on 5 receive
}

@test "so is one with a derived datatype" { goes_on 2 datatype; }

@test "without the thread, it waits for that rank" {
    MPIR_CVAR_CH4_SECURE_PROGRESS_THREAD=no PATIENCE=5 goes_on 2 send
    has stalled
}

@test "non-blocking collectives go on without a rank" {
    goes_on 2 collectives
    goes_on 3 collectives
    goes_on 5 collectives "${two_proxies[@]}"
}

@test "a sum is rounded as the program has chosen" { goes_on 2 rounding; }
@test "a cancel is answered" { goes_on 2 cancel; }
@test "many sends are cancelled" { LIMIT=100 goes_on 2 many-cancels; }
@test "large puts from six ranks arrive whole while their target is away" { goes_on 7 puts; }
@test "the thread takes no signal, and sleeps when there is nothing to do" { goes_on 2 quiet; }
@test "a forked child does not wait for the thread" { goes_on 2 forks; }

@test "a job runs with the thread turned off, and where none can be started" {
    MPIR_CVAR_CH4_SECURE_PROGRESS_THREAD=no goes_on 3 no-thread
    build no_threads -shared -fPIC
    LD_PRELOAD=$programs/no_threads goes_on 3 no-thread
}

@test "UCX's link is served too" {
    cd "$BATS_TEST_TMPDIR"
    MPIR_CVAR_CH4_SECURE_LINK=ucx UCX_TLS=tcp launch mpiexec -n 2 "$programs/progress" datatype
    succeeded passed
}
