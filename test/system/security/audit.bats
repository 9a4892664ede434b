# The audit record.
# shellcheck disable=SC2016,SC2030,SC2031 # jq has variables too; each test has its own environment

# shellcheck source=test/system/site.bash
source "$BATS_TEST_DIRNAME/../site.bash"

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    export UCX_TLS=sm,self
    build traffic
    make_site "AUDIT = yes"
    start_syslog
}

audited() {
    launch "${at_site[@]}" "$@"
    read_syslog
}

total_in_summary() {
    grep -oP "summary:.* $1=\K[0-9]+" <<<"$output" | jq --slurp add
}

@test "a job writes one record as it starts and one as it ends, with every field" {
    SLURM_JOB_ID=12 SLURM_STEP_ID=3 MPIR_CVAR_CH4_SECURE_SUMMARY=yes \
        audited mpiexec -launcher fork -n 3 "$programs/traffic" all
    succeeded passed
    logged 'map(.event) == ["start", "end"] and all(
        .format == 1 and .host == $host and .user == "root" and .uid == 0 and .job == "12" and .step == "3" and
        .program == $program and "mpich-secure " + .release == $release and .ranks == 3 and .ranks_on_host == 3 and
        .cipher == "ChaCha20-Poly1305" and .scope == "all" and .secret_source == "launcher" and
        (.time | fromdate > 0) and (.links | index("shm/memory"))) and .[0].world == .[1].world' \
        --arg host "$(hostname)" --arg program "$programs/traffic" --arg release "$(mpisecure --version)"
    logged '.[1] | .ending == "finalized" and .ended_by == null and .bytes_unsealed == 0 and .bytes_sealed == $sealed' \
        --argjson sealed "$(total_in_summary bytes_sealed)"
    for field in $(jq -r '.[1] | keys[]' <<<"$records"); do grep -qF "\`$field\`" "$root/doc/audit.md"; done
}

@test "each host of a job writes its own two records" {
    unset UCX_TLS UCX_NET_DEVICES
    audited bash -c '. "$0" && make_hosts "$PWD/hosts" 2 && mpiexec_on_hosts mpiexec -hosts 192.0.2.1:2,192.0.2.2:1 "$@"' \
        "$root/test/hosts/hosts.bash" -n 3 "$programs/traffic" all
    succeeded passed
    logged '(map(.world) | unique | length) == 1 and all(.ranks == 3) and (map([.host, .event, .ranks_on_host]) | sort) ==
        [["host1", "end", 2], ["host1", "start", 2], ["host2", "end", 1], ["host2", "start", 1]]'
    logged 'map(select(.event == "end")) | sort_by(.host) | map(.links) == [["shm/memory", "tcp/eth0"], ["tcp/eth0"]]'
}

@test "a record follows the job's cipher, scope and link" {
    export MPIR_CVAR_CH4_SECURE_{SUMMARY=yes,CIPHER=aes256gcm,SCOPE=network}
    audited mpiexec -n 2 "$programs/traffic" all
    logged '.[1] | .cipher == "AES-256-GCM" and .scope == "network" and .bytes_unsealed == $clear and $clear > 1000000' \
        --argjson clear "$(total_in_summary bytes_unsealed)"
    UCX_TLS=tcp,self audited mpiexec -n 2 "$programs/traffic" all
    # Messages are now sealed, but the window is still mapped: three calls of each size, by two ranks.
    logged '.[1] | (.links | index("tcp/lo")) and .bytes_unsealed == 3 * (400 + 12000 + 600000) * 2'
    audited "$programs/traffic" all
    logged '.[1] | .secret_source == "random" and .ranks == 1 and .job == null'
}

@test "one-sided calls on a mapped window count as unsealed" {
    build one_sided_counters
    export MPIR_CVAR_CH4_SECURE_SUMMARY=yes
    for pair in all:shared network:mapped; do
        MPIR_CVAR_CH4_SECURE_SCOPE=${pair%:*} audited mpiexec -n 2 "$programs/one_sided_counters" "${pair#*:}"
        succeeded passed
        # The program moves 10 MiB.
        logged '.[1] | .bytes_unsealed == $clear and $clear > 10000000 and .bytes_sealed < 1000000' \
            --argjson clear "$(total_in_summary bytes_unsealed)"
    done
}

@test "records are written only if the setting or the policy asks, and a user cannot refuse" {
    MPIR_CVAR_CH4_SECURE_AUDIT=no audited mpiexec -n 2 "$programs/traffic" all
    failed "pins it to"
    make_site
    audited mpiexec -n 2 "$programs/traffic" all
    succeeded passed
    logged 'length == 0'
    MPIR_CVAR_CH4_SECURE_AUDIT=yes audited mpiexec -n 2 "$programs/traffic" all
    logged 'length == 2'
}

@test "a job that must be recorded does not run without syslog" {
    rm "$site/syslog"
    launch "${at_site[@]}" mpiexec -n 2 "$programs/traffic" all
    failed "cannot write the audit record to /dev/log"
    lacks passed
}

@test "the end record says that a rank aborted, exited or was killed" {
    build faults
    echo '#include <mpi.h>
        int main(void) { int rank; MPI_Init(0, 0); MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            if (rank == 1) MPI_Abort(MPI_COMM_WORLD, 3); return MPI_Finalize(); }' | mpicc -x c - -o aborts
    audited mpiexec -n 2 ./aborts
    logged 'length == 2 and .[1].ending == "aborted" and .[1].ended_by == 1'
    audited mpiexec -n 2 "$programs/faults" desert
    logged 'length == 2 and .[1].ending == "exited" and .[1].ended_by == 0'
    start "${at_site[@]}" mpiexec -n 2 "$programs/faults" busy
    kill -KILL "$(process_of 1)"
    finish
    eventually grep -q '"killed"' "$site/messages"
    read_syslog
    logged 'length == 2 and .[1].ending == "killed" and .[1].bytes_sealed > 0'
}

@test "each start of MPI, and each spawned world, has its own records" {
    build sessions
    build processes
    audited mpiexec -n 2 "$programs/sessions" after-the-world
    succeeded passed
    logged 'length > 2 and (group_by(.world) | all(map(.event) == ["start", "end"] and .[1].ending == "finalized"))'
    audited mpiexec -n 2 "$programs/processes" spawn
    succeeded passed
    logged 'length > 2 and (group_by(.world) | all(map(.event) == ["start", "end"] and .[1].ending == "finalized"))'
    audited mpiexec -n 2 "$programs/processes" forks
    succeeded passed
    logged 'map(.ending) == [null, "finalized"]'
}

@test "an authentication failure is logged" {
    build bad_network -shared -fPIC
    UCX_TLS=tcp,self audited mpiexec -n 1 env LD_PRELOAD="$programs/bad_network" FLIP_SIZE=1000 FLIP_RECORD=1 FLIP_BYTE=-1 \
        "$programs/traffic" all : -n 1 "$programs/traffic" all
    failed "authentication failed"
    logged 'map(.event) == ["start", "authentication-failure", "end"] and (.[1].reason | test("rank 0")) and
        .[2].ending == "failed" and .[2].ended_by == 1'
}

@test "a program that the guard stopped or allowed is logged" {
    needs mpicc.mpich
    echo 'int PMPI_Init(void) { return 0; }' | cc -shared -x c - -o libvendor.so
    echo 'int PMPI_Init(void); int main(void) { return PMPI_Init(); }' | cc -x c - -x none "$PWD/libvendor.so" -o other
    local names='.program == $here + "/other" and .library == $here + "/libvendor.so" and .user == "root"'
    audited env LD_AUDIT="$guard" ./other
    logged "length == 0"
    audited env LD_AUDIT="$guard" PMI_SIZE=2 ./other
    logged "length == 1 and (.[0] | .event == \"other-mpi-stopped\" and $names)" --arg here "$PWD"
    audited mpiexec -allow-other-mpi -n 1 ./other
    logged "length == 1 and (.[0] | .event == \"other-mpi-allowed\" and $names)" --arg here "$PWD"
    # This one only the proxy sees.
    mpicc.mpich -o plain "$root/test/mpi/traffic.c"
    audited mpiexec -n 1 env -u LD_AUDIT -u LD_LIBRARY_PATH ./plain all
    logged 'length == 1 and .[0].event == "other-mpi-stopped" and .[0].program == $here + "/plain"' --arg here "$PWD"
}

@test "so is a rank that enters a container without the guard" {
    needs bwrap
    local box=(bwrap --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 /usr/bin/true)
    "${box[@]}" 2>/dev/null || skip "bubblewrap cannot make a container here"
    audited env LD_AUDIT="$guard" PMI_RANK=0 PMI_SIZE=2 "${box[@]}"
    logged 'length == 1 and (.[0] | .event == "other-mpi-stopped" and (.program | endswith("/bwrap")) and .library == null)'
    audited mpiexec -allow-other-mpi -n 2 "${box[@]}"
    logged 'map(.event) == ["other-mpi-allowed", "other-mpi-allowed"]'
}

@test "a proxy logs it if only the ranks' environment asks" {
    needs mpicc.mpich
    make_site
    mpicc.mpich -o plain "$root/test/mpi/traffic.c"
    local unguarded=(-n 1 env -u LD_AUDIT -u LD_LIBRARY_PATH ./plain all)
    audited mpiexec "${unguarded[@]}"
    logged 'length == 0'
    audited mpiexec -genv MPIR_CVAR_CH4_SECURE_AUDIT yes "${unguarded[@]}"
    logged 'map(.event) == ["other-mpi-stopped"]'
}

@test "names stay text, and a record holds no secret, argument or payload" {
    local name=$'a "b" \\ %s%n\n<86>mpich-secure[1]: {}\e[0m é \xff'
    cp "$programs/traffic" "$name"
    SLURM_JOB_ID='1","user":"other' SLURM_STEP_ID=$(printf '\1%.0s' {1..5000}) audited mpiexec -launcher fork -n 2 "./$name" all
    succeeded passed
    logged 'length == 2 and all(.program == $program and .user == "root" and .job == "1\",\"user\":\"other" and
        (.step | endswith("...")))' --arg program "$PWD/${name%?}"$'\xef\xbf\xbd'
    (($(grep -c mpich-secure "$site/messages") == 2 && $(wc -L <"$site/messages") < 2048))
    run ! grep -P '[^ -~]' "$site/messages"

    audited mpiexec -n 2 "$programs/traffic" ignoring-errors
    logged 'length == 2'
    # Only the world's name is a long number, and it is a quarter of a secret's length.
    run ! grep -E 'confidential|ignoring-errors|[0-9a-f]{17}|[A-Za-z0-9+]{32}' "$site/messages"
}
