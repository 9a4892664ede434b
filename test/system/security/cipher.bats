# The choice of a cipher, and of the library that runs it.

# shellcheck source=test/system/common.bash
source "$BATS_TEST_DIRNAME/../common.bash"

setup() {
    grep -qE '^flags.* aes ' /proc/cpuinfo || skip "this is no x86 CPU with AES"
    mpisecure info --json | jq -e .has_aegis || skip "this build has no AEGIS"
    build without_aes -shared -fPIC
    build traffic
    without_aes=(-env LD_PRELOAD "$programs/without_aes")
    export MPIR_CVAR_CH4_SECURE_{CIPHER=auto,VERBOSE=yes}
}

@test "auto takes AEGIS where every rank has it, and the default does not" {
    passes 3 traffic all
    has "with AEGIS-256"
    lacks ChaCha20
    unset MPIR_CVAR_CH4_SECURE_CIPHER
    passes 3 traffic all
    has "with ChaCha20-Poly1305"
    lacks AEGIS
}

@test "one rank without AEGIS gives all ranks AES-256-GCM, and their children too" {
    local without_aegis=(-env MPIR_CVAR_CH4_SECURE_PROVIDER openssl)
    build processes
    launch mpiexec -n 1 "$programs/processes" spawn : -n 1 "${without_aegis[@]}" "$programs/processes" spawn
    succeeded passed "with AES-256-GCM"
    lacks AEGIS
}

@test "each AEGIS carries all traffic on each link, with constant rekeying" {
    export MPIR_CVAR_CH4_SECURE_{REKEY_BYTES=100K,BCAST=relay,ALLGATHER=relay}
    MPIR_CVAR_CH4_SECURE_CIPHER=aegis256 passes 3 traffic all
    has "with AEGIS-256"
    MPIR_CVAR_CH4_SECURE_CIPHER=aegis128l passes 3 traffic all
    has "with AEGIS-128L"
}

@test "a library that lacks the cipher is refused by name" {
    export MPIR_CVAR_CH4_SECURE_{CIPHER=aegis256,PROVIDER=openssl}
    launch mpiexec -n 2 "$programs/traffic" all
    failed '"openssl"' "cannot run AEGIS-256" "auto, libsodium"
}

@test "a program sets libgcrypt up for itself, before or after MPI starts" {
    unset MPIR_CVAR_CH4_SECURE_CIPHER
    mpisecure info | grep -q libgcrypt || skip "this build has no libgcrypt"
    build uses_libgcrypt -lgcrypt
    export MPIR_CVAR_CH4_SECURE_PROVIDER=libgcrypt
    for when in before after; do
        passes 2 uses_libgcrypt $when
        has "(libgcrypt)"
        OWN_ALLOCATOR=yes passes 2 uses_libgcrypt $when
    done
}

@test "libgcrypt in FIPS mode is passed over" {
    export LIBGCRYPT_FORCE_FIPS_MODE=1 MPIR_CVAR_CH4_SECURE_CIPHER=aes256gcm
    passes 2 traffic all
    lacks libgcrypt
}

@test "one rank without AES, first or last, gives all ranks ChaCha20" {
    local job=("$programs/traffic" all)
    launch mpiexec -n 1 "${without_aes[@]}" "${job[@]}" : -n 3 "${job[@]}"
    succeeded passed "with ChaCha20-Poly1305"
    lacks AES
    lacks AEGIS
    launch mpiexec "${two_proxies[@]}" -n 3 "${job[@]}" : -n 1 "${without_aes[@]}" "${job[@]}"
    succeeded passed "with ChaCha20-Poly1305"
    lacks AES
    lacks AEGIS
}

@test "spawned ranks take their parents' cipher" {
    build processes
    launch mpiexec -n 2 "$programs/processes" spawn
    succeeded passed "with AEGIS-256"
    launch mpiexec -n 1 "$programs/processes" spawn : -n 1 "${without_aes[@]}" "$programs/processes" spawn
    succeeded passed "with ChaCha20-Poly1305"
    lacks AES
    lacks AEGIS
}

@test "jobs that connect take the lesser of their ciphers, if the one with the better has auto" {
    local lesser
    build meet
    export MEETING_PLACE=$BATS_TEST_TMPDIR/port
    mpisecure keygen
    for lesser in AES-256-GCM:PROVIDER=openssl ChaCha20-Poly1305:CIPHER=chacha20poly1305; do
        rm -f "$MEETING_PLACE"
        start mpiexec -n 2 "$programs/meet" server
        launch env "MPIR_CVAR_CH4_SECURE_${lesser#*:}" mpiexec -n 2 "$programs/meet" client
        succeeded "with ${lesser%:*}"
        lacks AEGIS
        finish
        succeeded passed "with ${lesser%:*}" "with AEGIS-256"
    done
}

@test "a program learns the result" {
    build protection
    launch mpiexec -n 2 "$programs/protection"
    succeeded "before, by MPI_T: cipher=auto" "during, by MPI_T: cipher=AEGIS-256"
}

@test "auto on some ranks only ends the job" {
    local fixed=(-env MPIR_CVAR_CH4_SECURE_CIPHER aes256gcm "$programs/traffic" all)
    launch mpiexec -n 1 "${fixed[@]}" : -n 2 "$programs/traffic" all
    failed MPIR_CVAR_CH4_SECURE_CIPHER # whichever rank notices first
    launch mpiexec -n 2 "$programs/traffic" all : -n 1 "${fixed[@]}"
    failed MPIR_CVAR_CH4_SECURE_CIPHER
    lacks passed
}
