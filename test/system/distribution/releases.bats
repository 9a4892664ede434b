# What each release in test/releases wrote still opens, and what scripts could use of it is still there.
# shellcheck disable=SC2016 # jq has variables too

# shellcheck source=test/system/site.bash
source "$BATS_TEST_DIRNAME/../site.bash"

releases=("$root"/test/releases/*/)

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    [[ -d ${releases[0]} ]]
}

# Each path to a value, with its type. A list's items count as one, but a result is known by its name.
fields() {
    jq -r 'def names: if type == "object" then to_entries[] | .key + "." + (.value | names)
        elif type == "array" then .[] | ((objects | .test // .check) // "") + "[]" + names
        else type end; names' | sort -u
}

# has_fields_of FILE: the output does.
has_fields_of() {
    local lost
    lost=$(comm -23 <(fields <"$1") <(fields <<<"$output") | grep -v '^providers\.' || :)
    [[ -z $lost && $(jq .format "$1") == "$(jq .format <<<"$output")" ]] || fail "these of $1 are gone: $lost"
}

@test "a release's key file opens, with the same fingerprint" {
    for release in "${releases[@]}"; do
        install -D -m 600 "$release/key" "$key"
        run -0 mpisecure info --json
        [[ $(jq .key_file.fingerprint <<<"$output") == "$(jq .fingerprint "$release/keygen.json")" ]]
    done
}

@test "a release's policy file pins the same values" {
    for release in "${releases[@]}"; do
        make_site "$(<"$release/policy")"
        diff -b <("${at_site[@]}" mpisecure info | grep pinned | sort) <(sort "$release/policy.txt")
    done
}

@test "grouped, which doc/upgrading.md withdraws, still opens in a policy file" {
    MPIR_CVAR_CH4_SECURE_ALLTOALL=grouped launch mpiexec -n 1 mpisecure info
    failed 'ALLTOALL is "grouped"; allowed: auto, generic, arrival'
    make_site $'ALLGATHER = grouped\nalltoall = "Grouped"'
    run -0 "${at_site[@]}" mpisecure info --json
    jq -e '[.settings[] | select(.pinned) | .value] == ["arrival", "arrival"]' <<<"$output"
}

@test "a release's matching profile gives the same answer" {
    for release in "${releases[@]}"; do
        run -0 mpisecure matching --json "$release/profile"
        jq -e --slurpfile old "$release/matching.json" '. as $new | $old[0] |
            all(paths(scalars) as $path | getpath($path) == ($new | getpath($path)); .)' <<<"$output"
    done
}

@test "every setting, value and counter of a release is still there" {
    echo '#include <mpi.h>
        int main(int count, char** names) { int index, level, found = 0; MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
            for (int at = 1; at < count; at++)
                found += MPI_T_pvar_get_index(names[at], MPI_T_PVAR_CLASS_COUNTER, &index) == MPI_SUCCESS ||
                    MPI_T_pvar_get_index(names[at], MPI_T_PVAR_CLASS_LEVEL, &index) == MPI_SUCCESS;
            return found != count - 1; }' | mpicc -x c - -o has-counters
    run -1 ./has-counters secure_absent
    for release in "${releases[@]}"; do
        xargs ./has-counters <"$release/counters"
        # One run tries the next value of every setting.
        for column in {2..9}; do
            mapfile -t settings < <(awk -v n="$column" 'NF >= n && $n != "grouped" { print "MPIR_CVAR_CH4_SECURE_" $1 "=" $n }' "$release/values")
            run env "${settings[@]}" mpisecure info
            # That comes after the values have been read, on a host with no adapter.
            [[ $output == *"no ud transport"* ]] || succeeded "${settings[@]%%=*}"
            lacks "is no setting"
        done
    done
}

@test "every command, option, JSON field and CSV column of a release is still there" {
    local tests=latency,bandwidth,two-way,rate,send-overlap,receive-overlap,halo,matching,alltoall,allgather,bcast,allreduce
    tests+=,burst-rate,burst-delivery,busy-latency
    local bench=(mpisecure bench --seconds 0.001 --sizes 8 --depths 4)
    for release in "${releases[@]}"; do
        while read -r command option; do
            mpisecure "$command" --help | grep -qE -- "[ ,]$option\b"
        done <"$release/options"
        run -0 mpisecure keygen --force --json
        has_fields_of "$release/keygen.json"
        run -0 mpisecure info --json
        has_fields_of "$release/info.json"
        run -0 mpisecure check --json "$SECURE_PREFIX/libexec/mpich-secure/mpisecure-measure"
        has_fields_of "$release/check-program.json"
        launch mpisecure check --json --hosts localhost
        has_fields_of "$release/check-hosts.json"
        launch "${bench[@]}" --tests "$tests" --json
        has_fields_of "$release/bench.json"
        launch "${bench[@]}" --tests delivery --csv
        [[ $output == "$(head -n 1 "$release/bench.csv")"[,$'\n']* ]]
    done
    # The control: a field that is gone is noticed.
    output=$(jq 'del(.results[0].p50_us)' "$release/bench.json")
    run ! has_fields_of "$release/bench.json"
}

@test "so is every option of 0.2.0's mpiexec, and every test of its bench" {
    local release=$root/test/releases/0.2.0 name
    run -0 mpiexec --help
    while read -r name; do
        grep -qE -- "(^  |, )$name( |,|$)" <<<"$output" || fail "mpiexec has no $name"
    done <"$release/mpiexec-options"
    run -0 mpisecure bench --help
    while read -r name; do
        grep -qE -- "[{,]${name}[,}]" <<<"$output" || fail "bench has no $name"
    done <"$release/bench-tests"
}

# From syslog's lines: for each event, its facility and level, and each field with its type.
audit_fields() {
    sed -nE 's/^(<[0-9]+>mpich-secure)\[[0-9]+\]: (.*)/["\1", \2]/p' "$1" |
        jq -r '.[0] as $head | .[1] | "\($head) \(.format) \(.event) \(.ending) " + (to_entries[] | "\(.key) \(.value | type)")' | sort -u
}

@test "every event and field of 0.2.0's audit record is still written" {
    local old=$root/test/releases/0.2.0/audit.txt
    build traffic
    build bad_network -shared -fPIC
    echo 'int PMPI_Init(void) { return 0; }' | cc -shared -x c - -o libvendor.so
    echo 'int PMPI_Init(void); int main(void) { return PMPI_Init(); }' | cc -x c - -x none "$PWD/libvendor.so" -o other
    make_site "AUDIT = yes"
    start_syslog
    SLURM_JOB_ID=12 SLURM_STEP_ID=3 launch "${at_site[@]}" mpiexec -launcher fork -n 2 "$programs/traffic" all
    UCX_TLS=tcp,self launch "${at_site[@]}" mpiexec -n 1 env LD_PRELOAD="$programs/bad_network" FLIP_SIZE=1000 FLIP_RECORD=1 FLIP_BYTE=-1 \
        "$programs/traffic" all : -n 1 "$programs/traffic" all
    launch "${at_site[@]}" env LD_AUDIT="$guard" PMI_SIZE=2 ./other
    launch "${at_site[@]}" mpiexec -allow-other-mpi -n 1 ./other
    read_syslog
    run -0 comm -23 <(audit_fields "$old") <(audit_fields "$site/messages")
    [[ -z $output ]] || fail "these are gone"
    # The control: a field that is gone is noticed.
    run -0 comm -23 <(audit_fields "$old") <(audit_fields <(sed 's/"uid"/"id"/' "$site/messages"))
    has "uid number"
}
