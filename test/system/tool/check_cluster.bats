# mpisecure check with a list of hosts.

# shellcheck source=test/system/two_hosts.bash
source "$BATS_TEST_DIRNAME/../two_hosts.bash"

# check OPTION...
check() {
    launch ip netns exec "$near" mpisecure check "$@" -- -localhost "$near_address" "${more[@]}"
}

@test "a sound cluster passes, with its transport, cipher and speed" {
    mpisecure keygen
    printf '\xEF\xBB\xBF# hosts\r\n%s:2\r\n\r\n %s # far\r\n%s' "$near_address" "$far_address"{,} >"$BATS_TEST_TMPDIR/hosts"
    check --hostfile "$BATS_TEST_TMPDIR/hosts"
    succeeded "launch    $far_address" "ok       versions" "each host has a key file" \
        "$near_address,$far_address: with ChaCha20-Poly1305" "over tcp/wire" GB/s \
        "AEGIS-256 would give" "The fastest cipher here is" "AEGIS-128L" "is ready"
    MPIR_CVAR_CH4_SECURE_PROVIDER=openssl check --json --hosts "$far_address"
    jq -e '.format == 1 and .passed and (.checks[-1] | .check == "link" and .gb_per_s > 0 and .other_cipher.bandwidth_ratio > 0)' <<<"$output"
    jq -e '.checks[-1].fastest_cipher | .gb_per_s[.cipher] == ([.gb_per_s[]] | max) and (.gb_per_s | length) == 2' <<<"$output"
}

@test "a host that cannot be reached, or logged in to, is named with the remedy" {
    check --timeout 10 --hosts "$near_address,192.0.2.9,$far_address"
    failed "failed   launch    192.0.2.9" "See that ssh reaches" "ok       link" "NOT ready"
    HYDRA_LAUNCHER_EXTRA_ARGS=${HYDRA_LAUNCHER_EXTRA_ARGS/user_key/host_key} check --hosts "$far_address"
    failed "Permission denied" "without a password"
}

@test "key files that differ are found" {
    mpisecure keygen
    mpisecure keygen --file "$BATS_TEST_TMPDIR/other"
    # What ssh starts sees the other key in its place.
    cat >"$BATS_TEST_TMPDIR/ssh" <<SCRIPT
#!/bin/bash
exec ssh "\${@/*hydra_pmi_proxy*/unshare --mount $BATS_TEST_TMPDIR/swap &}"
SCRIPT
    printf '#!/bin/sh\nmount --bind %s %s && exec "$@"\n' "$BATS_TEST_TMPDIR/other" "$key" >"$BATS_TEST_TMPDIR/swap"
    chmod +x "$BATS_TEST_TMPDIR"/{ssh,swap}
    more=(-launcher ssh -launcher-exec "$BATS_TEST_TMPDIR/ssh")
    check --hosts "$near_address,$far_address"
    failed "failed   keys      $far_address" "Copy one key file"
}

@test "hosts that can be started on but cannot talk are found" {
    ip -n "$far" route add blackhole 198.51.100.1
    UCX_NET_DEVICES=fabric check --timeout 10 --hosts "$near_address,$far_address"
    ip -n "$far" route delete blackhole 198.51.100.1
    failed "ok       launch    $far_address" "failed   link" UCX_NET_DEVICES
}

@test "a bad list of hosts is refused" {
    run -1 mpisecure check --hosts=-oProxyCommand=false
    has "not a host's name"
    run -1 mpisecure check --hostfile /dev/null
    has "names no host"
    run -1 mpisecure check --hostfile "$BATS_TEST_TMPDIR/absent"
    has "cannot read the host file"
}
