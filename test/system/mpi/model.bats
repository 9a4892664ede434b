# That the model test reports each way of failing, and covers windows that are mapped.

# shellcheck source=test/system/common.bash
source "$BATS_TEST_DIRNAME/../common.bash"

# model_with WRONG OPTION...
model_with() {
    local objects=$root/build
    [[ -w $objects/model ]] || objects=$programs
    build wrong_answers -shared -fPIC
    # The test hosts have links of their own.
    launch env -u UCX_NET_DEVICES WRONG="$1" \
        "$root/test/model/run" "$objects" --seed 2 --preload "$programs/wrong_answers" "${@:2}"
}

# broadcast_with WRONG [OPTION...]
broadcast_with() {
    model_with "$1" --layout 2 --only bcast --steps 10 "${@:2}"
}

# files_with WRONG KINDS
files_with() {
    model_with "$1" --layout 1 --only "$2" --steps 300
}

reported() {
    failed "not ok seed 2 on 2, step " "MPI_Bcast(" "replay the step: " "$@"
}

@test "the model test passes right answers" {
    broadcast_with nothing
    succeeded "10 steps passed"
}

@test "it finds a wrong byte, and finds it again in a replay of that step" {
    broadcast_with data
    reported "(data byte "
    read -ra options < <(grep -o -- '--first [0-9]* --steps 1$' <<<"$output")
    broadcast_with data "${options[@]}"
    reported "(data byte " "step ${options[1]} (bcast)"
}

@test "it finds a write outside the data, an error, a crash and a hang" {
    broadcast_with guard
    reported "(outside the data)"
    broadcast_with error
    reported "failed: Other MPI error"
    broadcast_with crash
    reported
    broadcast_with hang --limit 5
    reported "did not end"
}

@test "it finds a wrong byte in a file, and in what was read from one" {
    files_with nothing 'file_native,file_full_disk'
    succeeded "300 steps passed"
    files_with write file_native
    failed "of the file (just written)"
    files_with read file_native
    failed "of the read buffer (data byte "
}

@test "it finds a full disk that is not reported, and a library that goes round its disk" {
    files_with silence file_full_disk
    failed "success was reported, though the disk failed"
    files_with detour file_full_disk
    failed "the library went round the test's disk"
}

@test "its targets compute: it hangs if the progress thread cannot start" {
    export MPIR_CVAR_CH4_SECURE_PROGRESS_THREAD=yes
    local steps=(--layout 2 --only 'rma_lock*,rma_flush,rma_counter' --steps 20)
    build no_threads -shared -fPIC
    model_with nothing "${steps[@]}" --preload "$programs/no_threads" --limit 3
    failed "did not end" computing_until_origins_finish
    MPIR_CVAR_CH4_SECURE_PROGRESS_THREAD=no model_with nothing "${steps[@]}"
    succeeded "20 steps passed"
}

# A quarter of the steps have an allocated window.
@test "its one-sided steps pass with SCOPE=network, on one host and on two" {
    for layout in 4 2+3; do
        MPIR_CVAR_CH4_SECURE_SCOPE=network model_with nothing --layout "$layout" --only 'rma_*,poll_*' --steps 80
        succeeded "ok seed 2 on $layout"
        [[ $output != *"# skip several hosts"* ]] || skip "two hosts need root and namespaces"
        has "80 steps passed"
    done
}
