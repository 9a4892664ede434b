# A long job, with checked traffic, spawns, stops and outages. SOAK_SECONDS says how long.

# shellcheck source=test/system/two_hosts.bash
source "$BATS_TEST_DIRNAME/../system/two_hosts.bash"

export MPIR_CVAR_CH4_SECURE_TIMEOUT=6
export MPIR_CVAR_CH4_SECURE_HELPER_THREADS=1 # or one would start whenever a core fell idle

holds() {
    echo "holds $1 $(awk '/^RssAnon/ { print $2 }' "/proc/$2/status") $(find "/proc/$2/fd" -mindepth 1 | wc -l)" \
        "$(find "/proc/$2/task" -mindepth 1 -maxdepth 1 | wc -l)"
}

# Reads lines of "holds NAME KIB FILES THREADS". A spawn's peaks are not growth, so this compares
# the least values of the second and the last quarter. A process keeps 2 KiB for each that it has met.
stay_flat() {
    awk -v spawns="$1" '$1 == "holds" { n = ++count[$2]; for (k = 3; k <= 5; k++) value[$2, n, k] = $k }
        function least(name, k, from, to,    at, low) {
            low = value[name, to, k]
            for (at = from; at < to; at++) if (value[name, at, k] < low) low = value[name, at, k]
            return low
        }
        END {
            for (name in count) for (k = 3; k <= 5; k++) {
                n = count[name]
                early = least(name, k, int(n / 4) + 1, int(n / 2))
                late = least(name, k, int(3 * n / 4), n)
                grew = late > early + (k == 3 ? 2048 + 2 * spawns : 0)
                print name, (k == 3 ? "KiB" : k == 4 ? "files" : "threads"), early, late, grew ? "GREW" : ""
                bad += grew
            }
            exit bad || length(count) == 0
        }'
}

@test "the check for growth finds a leak" {
    run -1 stay_flat 0 < <(for files in {1..20}; do echo "holds leaky 100 $files 1"; done)
    has "files 6 15 GREW"
}

@test "a job survives stops and outages, and holds memory, descriptors and threads flat" {
    build resources
    cd "$BATS_TEST_TMPDIR"
    local seconds=${SOAK_SECONDS:-1200} rank ranks=() chosen
    LIMIT=$((seconds + 600)) UCX_NET_DEVICES=fabric how=start across mpiexec -n 4 "$programs/resources" soak
    for rank in 0 1 2 3; do ranks+=("$(process_of "$rank")"); done
    local proxies=("$(parent_of "${ranks[0]}")" "$(parent_of "${ranks[1]}")")
    local mpiexec all
    mpiexec=$(parent_of "${proxies[0]}")
    all=("${ranks[@]}" "${proxies[@]}" "$mpiexec")
    for ((SECONDS = 0; SECONDS < seconds; )); do
        sleep 4
        [[ -d /proc/${ranks[0]} ]] || break
        { holds mpiexec "$mpiexec" && holds near-proxy "${proxies[0]}" && holds far-proxy "${proxies[1]}"; } >>launcher
        case $((RANDOM % 6)) in
        0) outage fabric ;;
        1) MPIR_CVAR_CH4_SECURE_TIMEOUT=4 outage wire ;; # a spawn's proxy gives up a little early
        2 | 3)
            if ((RANDOM % 3)); then chosen=("${all[RANDOM % ${#all[@]}]}"); else chosen=("${all[@]}"); fi
            kill -STOP "${chosen[@]}"
            sleep $((RANDOM % 2 ? 1 : 3 * MPIR_CVAR_CH4_SECURE_TIMEOUT))
            kill -CONT "${chosen[@]}"
            ;;
        esac
    done
    touch enough
    finish
    succeeded passed
    cat launcher "$log" | stay_flat "$(grep -c '^holds 0' "$log")" >&3
}
