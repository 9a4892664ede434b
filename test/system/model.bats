# That the model test reports each way of failing.

# shellcheck source=test/system/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

# broadcast_with WRONG [OPTION...]
broadcast_with() {
    local objects=$root/build
    [[ -w $objects/model ]] || objects=$programs
    build wrong_answers -shared -fPIC
    # The test hosts have links of their own.
    launch env -u UCX_NET_DEVICES WRONG="$1" \
        "$root/test/model/run" "$objects" --seed 2 --layout 2 --only bcast --steps 10 \
        --preload "$programs/wrong_answers" "${@:2}"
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
