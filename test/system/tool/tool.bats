# Settings, and mpisecure.

# shellcheck source=test/system/common.bash
source "$BATS_TEST_DIRNAME/../common.bash"

@test "a bad value stops MPI_Init with the name, the value and what is allowed" {
    build traffic
    MPIR_CVAR_CH4_SECURE_EAGER_LIMIT=lots launch mpiexec -n 2 "$programs/traffic" all
    failed 'MPIR_CVAR_CH4_SECURE_EAGER_LIMIT is "lots"' "0 to 8M" Init
}

@test "a bad value on one host ends the job on all" {
    build traffic
    launch mpiexec "${two_proxies[@]}" \
        -n 1 "$programs/traffic" all : -n 1 -env MPIR_CVAR_CH4_SECURE_VERBOSE 2 "$programs/traffic" all
    failed 'VERBOSE is "2"'
}

@test "a misspelt setting is pointed out" {
    build traffic
    MPIR_CVAR_CH4_SECURE_EAGER=1K launch mpiexec -n 2 "$programs/traffic" all
    succeeded passed "ignoring MPIR_CVAR_CH4_SECURE_EAGER,"
}

@test "MPI_T reads a setting and writes it, for a session" {
    build control_variable
    MPIR_CVAR_CH4_SECURE_VERBOSE=off launch mpiexec -n 2 "$programs/control_variable" \
        MPIR_CVAR_CH4_SECURE_VERBOSE " Yes "
    succeeded "it was off" "with ChaCha20-Poly1305"
}

@test "a setting that MPI_T wrote outlasts MPI_T_finalize" {
    build control_variable
    MPIR_CVAR_CH4_SECURE_VERBOSE=yes MPIR_CVAR_CH4_SECURE_SCOPE=network launch mpiexec -n 2 \
        "$programs/control_variable" MPIR_CVAR_CH4_SECURE_SCOPE all finalize-first
    succeeded "it was network" "with ChaCha20-Poly1305"
    lacks unsealed
}

@test "info prints the versions, provider, transports and effective settings" {
    export MPIR_CVAR_CH4_SECURE_{PROVIDER=' LibSodium ',EAGER_LIMIT=' 4096 '}
    UCX_TLS=tcp run mpisecure info
    succeeded "MPICH         4.0.2" "UCX           1." "Provider      libsodium" \
        "Transports    tcp/lo" "4K  (default auto)"
    run mpisecure info --json
    python3 -m json.tool <<<"$output" >/dev/null
    succeeded '"provider": "libsodium"' '"value": "4K"'
}

@test "info reports a bad setting, and a usage error has a status of its own" {
    MPIR_CVAR_CH4_SECURE_PROVIDER=none run -1 mpisecure info
    has '"none"' "auto, ipsec-mb, libgcrypt, openssl, libsodium"
    run -2 mpisecure inform
}

@test "doc/settings.md has every setting with its default, and no other" {
    # shellcheck disable=SC2016 # Markdown's backquotes
    diff <(mpisecure info | awk '/MPIR_CVAR_CH4_SECURE_/ { print $1, $2 }') \
        <(sed -n 's/^| `\([A-Z_]*\)` | `\([^`]*\)` .*/MPIR_CVAR_CH4_SECURE_\1 \2/p' "$root/doc/settings.md")
}

@test "every command has --help and --json, and the manual pages have every option and setting" {
    local page=$SECURE_PREFIX/share/man/man1/mpisecure.1 commands name
    commands=$(mpisecure --help | sed '1,/^subcommands/Id' | grep -oP '^  \K[a-z]+')
    [[ $commands == *check* ]]
    for command in $commands; do
        run -0 mpisecure "$command" --help
        has --json
        grep -q "^.SS $command" "$page"
        while read -r name; do
            grep -qF -- "${name//-/\\-}" "$page" || fail "$name is not in $page"
        done < <(grep -oP '^ +\K--[a-z-]+' <<<"$output")
    done
    diff <(mpisecure info | grep -o 'MPIR_CVAR\w*') \
        <(sed -n 's/^.B MPIR/MPIR/p' "$SECURE_PREFIX/share/man/man7/mpich-secure-settings.7")
}

@test "bench measures latency, bandwidth and rate, as a table, JSON or CSV" {
    local quick=(--seconds 0.01 --sizes "0,4k")
    launch mpisecure bench "${quick[@]}"
    succeeded ch4:secure latency p99_us bandwidth two-way gb_per_s million_per_s 4K
    launch mpisecure bench "${quick[@]}" --pairs 2 --json -- -bind-to none
    succeeded '"format": 1' '"pairs": 2' '"bytes": 4096'
    # The histogram holds every sample, and its last bin the slowest.
    jq -e '.results[0] | (.histogram_us | map(.[1]) | add) == .samples and
        .histogram_us[-1][0] >= .max_us and .histogram_us[-1][0] <= .max_us * 1.126' <<<"$output"
    launch mpisecure bench "${quick[@]}" --csv
    succeeded
    [[ $(awk -F, 'NR > 1 && ($6 > 0 || $11 > 0 || $12 > 0)' <<<"$output" | wc -l) == 6 ]]
}

@test "bench's table does not round the rate of long messages to nothing" {
    launch mpisecure bench --seconds 0.01 --tests rate --sizes 64M
    succeeded
    [[ $output =~ 64M\ +0\.0*[1-9] ]]
}

@test "bench measures one-sided calls, as a set or at the sizes given" {
    launch mpisecure bench --seconds 0.001 --tests one-sided --json
    succeeded '"format": 1' burst-accumulate compare-and-swap strided-get busy-get pscw-put
    jq -e '.results | length == 21 and all(.p50_us > 0)' <<<"$output"
    launch mpisecure bench --seconds 0.001 --tests put,get,accumulate --sizes 24,100K --pairs 2 --csv -- -bind-to none
    succeeded 1,put,24, 1,get,102400, 1,accumulate,102400,
    launch mpisecure bench --tests accumulate --sizes 4
    failed "a multiple of 8 for an accumulate"
}

@test "bench names a bad size, or a launcher that failed" {
    run -1 mpisecure bench --sizes 4Q
    has '"4Q"' "0 to 1G"
    run -1 mpisecure bench --mpiexec false
    has "false exited with status 1"
}
