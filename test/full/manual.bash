# For tests that run the commands of a page of the manual, $page, on slurm.bash's cluster.
# shellcheck disable=SC2154

# shellcheck source=test/full/slurm.bash
source "$BATS_TEST_DIRNAME/slurm.bash"

# block HEADING NUMBER: that section's fenced block, for our installation.
block() {
    awk -v heading="## $1" -v wanted="$2" '
        /^```/ { inside = !inside; number += inside; next }
        !inside && /^## / { section = $0; number = 0 }
        inside && section == heading && number == wanted' "$root/doc/$page" |
        sed "s|/opt/mpich-secure|$SECURE_PREFIX|g" | grep ''
}

# follow USER HOST HEADING NUMBER
follow() {
    local commands
    commands=$(block "$3" "$4")
    launch "$login" "$1" "$2" bash -euo pipefail -c "$commands"
    succeeded
}

# Bash's own patterns are far too slow for the output of a build.
without_numbers() {
    sed -E 's/[0-9]+/0/g'
}

# shows HEADING NUMBER: the output has each line of that block, but for its numbers.
shows() {
    local expected lines
    expected=$(block "$@")
    mapfile -t lines < <(without_numbers <<<"$expected")
    output=$(without_numbers <<<"$output") has "${lines[@]}"
}
