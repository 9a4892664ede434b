# MPI's calls through the netmod.

# shellcheck source=test/system/common.bash
source "$BATS_TEST_DIRNAME/../common.bash"

@test "every send mode, on both sides of each threshold" { passes 2 messages modes; }
@test "probes and matched probes" { passes 2 messages probes; }
@test "cancelled sends and receives" { passes 3 messages cancel; }
@test "truncation" { passes 2 messages truncation; }
@test "derived datatypes whose elements straddle records" { passes 2 messages datatypes; }
@test "empty datatypes" { passes 2 messages empty-datatype; }
@test "ranks that all send first do not hang" { passes 3 messages sends-first; }
@test "MPI_Finalize with data on its way" { passes 3 messages finalize-early; }
@test "collectives, RMA and partitioned calls" { passes 5 traffic all; }
@test "threads" { passes 2 processes threads; }
@test "spawned worlds" { passes 2 processes spawn; }
@test "ranks on two nodes reduce with one child" { MPIR_CVAR_NUM_CLIQUES=2 passes 2 processes spawn-one; }

@test "fork and system during a transfer; the child sends nothing" {
    passes 2 processes forks
    has "a forked child called MPI"
}

@test "MPI springs no floating-point trap, on a host that has been up for a day" {
    [[ $(uname -m) == x86_64 ]] || skip "few other processors have these traps"
    local aged=(unshare --user --map-current-user --time --monotonic 86400 --fork)
    "${aged[@]}" true || skip "it needs a time namespace"
    build floating_point -lm
    launch mpiexec -n 1 "$programs/floating_point" underflow
    failed "Floating point exception"
    # On one core a rank counts its competitors. With more, it counts those that are spare.
    for cores in "$(grep -oP 'Cpus_allowed_list:\s*\K(\d+)' /proc/self/status)" "0-$(($(nproc --all) - 1))"; do
        for link in "sm,self auto" "tcp,self auto" "tcp,self ucx"; do
            UCX_TLS=${link% *} MPIR_CVAR_CH4_SECURE_LINK=${link#* } launch "${aged[@]}" \
                taskset --cpu-list "$cores" mpiexec -n 2 "$programs/floating_point" exchange
            succeeded passed
        done
    done
}

@test "all of it with tiny records, no eager messages and constant rekeying" {
    export MPIR_CVAR_CH4_SECURE_{RECORD_SIZE=1025,EAGER_LIMIT=0,REKEY_RECORDS=3}
    passes 2 messages datatypes
    passes 3 traffic all
}

@test "all of it with the largest records and eager messages" {
    export MPIR_CVAR_CH4_SECURE_{RECORD_SIZE=256K,EAGER_LIMIT=64K,UNEXPECTED_MEMORY=0}
    passes 2 messages modes
    passes 3 traffic all
}

@test "all of it with AES-256-GCM, and constant rekeying" {
    export MPIR_CVAR_CH4_SECURE_{CIPHER=aes256gcm,REKEY_BYTES=100K,VERBOSE=yes}
    passes 3 traffic all
    has "with AES-256-GCM"
}

@test "ranks with different providers understand each other" {
    build traffic
    local provider ranks=()
    for provider in $(mpisecure info | awk '/known-answer/ { print $1 }') libsodium; do
        ranks+=(: -n 1 -env MPIR_CVAR_CH4_SECURE_PROVIDER "$provider" "$programs/traffic" all)
    done
    MPIR_CVAR_CH4_SECURE_VERBOSE=yes launch mpiexec "${ranks[@]:1}"
    succeeded passed "(${ranks[5]})" "(libsodium)"
}
