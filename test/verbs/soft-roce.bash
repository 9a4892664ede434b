# Tests that need a guest, whose adapters and network they change. `parts` calls them.
# shellcheck disable=SC2154 # that script sets $device and $programs

test_settings() {
    local output
    output=$(spied datagram 2 "$programs/rdma" access-flags)
    ran_on datagram "$output" && [[ $output == *"way gid=1 sl=0 class=106"* ]]
    report $? "control: by default, datagrams take RoCE v2 over IPv4" "$output"
    ip address add 203.0.113.1/24 dev roce0
    printf '%s\r\n' 'UCX_IB_GID_INDEX = 2' UCX_IB_SL=1 'UCX_IB_TRAFFIC_CLASS=41 # ours' >"$scratch/ucx.conf"
    output=$(UCX_CONFIG_DIR=$scratch UCX_IB_SL=3 spied datagram 2 "$programs/rdma" access-flags)
    ran_on datagram "$output" && [[ $output == *"way gid=2 sl=3 class=41"* ]]
    report $? "they follow the environment, and then ucx.conf" "$output"
    ip address delete 203.0.113.1/24 dev roce0
    echo UCX_NET_DEVICES=other:1 >"$scratch/ucx.conf"
    output=$(unset UCX_NET_DEVICES && UCX_CONFIG_DIR=$scratch launch datagram 2 rdma signals)
    [[ $output == *"no ud transport"* ]]
    report $? "and keep to the devices that it names" "$output"
}

# The cipher is the one with the fewest steps. glibc would otherwise clear memory byte by byte.
test_instructions() {
    local -x GLIBC_TUNABLES=glibc.cpu.x86_rep_stosb_threshold=1000000 \
        MPIR_CVAR_CH4_SECURE_{CIPHER=aes256gcm,PROVIDER=ipsec-mb,PROGRESS_THREAD=no}
    local mode output ours earlier
    for mode in connected datagram; do
        output=$(launch "$mode" 2 instructions ping-pong)
        read -ra ours <<<"$(grep -oP '^instructions \K.*' <<<"$output")"
        ran_on "$mode" "$output"
        report $? "$mode: instructions for 8 bytes: ${ours[*]}" "$output"
        if [[ -z ${EARLIER_PREFIX-} ]]; then
            echo "ok $mode: no more than an earlier release # skip EARLIER_PREFIX does not name one"
            continue
        fi
        # UCX's own datagrams time out on Soft-RoCE without these two.
        output=$(PATH=$EARLIER_PREFIX/bin:$PATH UCX_IB_GID_INDEX=1 UCX_UD_VERBS_ETH_DGID_CHECK=n \
            launch "$mode" 2 earlier-instructions ping-pong)
        read -ra earlier <<<"$(grep -oP '^instructions \K.*' <<<"$output")"
        ((ours[0] <= ${earlier[0]-0} && ours[3] <= ${earlier[3]-0}))
        report $? "$mode: no more than the earlier release's ${earlier[*]}" "$output"
    done
}

# packets_of_four_ranks DEVICES: sets `packets`, for rxe0 and for rxe1.
packets_of_four_ranks() {
    local before=("$(packets_sent rxe0:1)" "$(packets_sent rxe1:1)")
    output=$(UCX_NET_DEVICES=$1 launch connected 4 traffic all)
    packets=($(($(packets_sent rxe0:1) - before[0])) $(($(packets_sent rxe1:1) - before[1])))
    ran_on connected "$output"
}

test_two_adapters() {
    local output packets
    ip link add roce1 mtu 4200 up type dummy
    ip address add 198.51.100.1/24 dev roce1
    rdma link add rxe1 type rxe netdev roce1
    packets_of_four_ranks all && ((packets[0] < 2 * packets[1] && packets[1] < 2 * packets[0]))
    report $? "four ranks spread over two adapters: ${packets[*]} packets" "$output"
    packets_of_four_ranks rxe0:1 && ((packets[1] == 0))
    report $? "control: UCX_NET_DEVICES keeps them to one: ${packets[*]} packets" "$output"
    rdma link delete rxe1
    ip link delete roce1
}

# mixed_job MODE SEED HOSTS PLACEMENT [KINDS]
mixed_job() {
    local output trail
    trail=$(mktemp -d)
    output=$(UCX_TLS=sm,ib MPIR_CVAR_CH4_SECURE_TRANSPORT=$1 timeout 1200 mpiexec \
        -launcher ssh -launcher-exec "$here/own-boot-id" -localhost 127.0.0.1 -hosts "$3" \
        "$programs/model/model" "$trail" "$4" "$2" 0 40 600 "${5-*}" '' 2>&1 </dev/null)
    ran_on "$1" "$output" && [[ $output == *"over shm/memory"* ]]
    report $? "$1: the model test, with shared memory within hosts: seed $2 on $4${5+, $5}" \
        "$output$(cat "$trail"/[0-9]* | tr -d '\0')"
}

test_mixed() {
    mixed_job connected 1 127.1.0.1:2,127.1.0.2:2 0,0,1,1
    mixed_job datagram 2 127.1.0.1:1,127.1.0.2:2 0,1,1
    # Pairs gain a connection, and lose it to others.
    MPIR_CVAR_CH4_SECURE_MAX_CONNECTIONS=1 mixed_job auto 3 127.1.0.1:2,127.1.0.2:2 0,0,1,1
}

test_one_sided() {
    mixed_job connected 4 127.1.0.1:2,127.1.0.2:1 0,0,1 'rma_*,partitioned'
    MPIR_CVAR_CH4_SECURE_SCOPE=network mixed_job datagram 5 127.1.0.1:1,127.1.0.2:2 0,1,1 'rma_*,partitioned'
}

test_loss() {
    local lost mode seed=3 output
    tc qdisc replace dev roce0 root netem loss 1%
    test_traffic
    test_messages
    for mode in datagram connected auto; do
        seed=$((seed + 1))
        # The guests share no file system.
        output=$(run_ranks "$mode" 2 "$programs/model/model" /dev/shm 0,1 "$seed" 0 40 600 '*' 'file_*')
        ran_on "$mode" "$output"
        report $? "$mode: the model test, with seed $seed" "$output"
    done
    lost=$(tc -s qdisc show dev roce0 | grep -oP 'dropped \K\d+')
    report $((lost == 0)) "between two guests, with $lost packets lost on the way out" ""
    tc qdisc delete dev roce0 root
}

# RoCE is UDP. TCP goes on, as where a cluster also has an Ethernet.
cut_rdma() {
    tc -batch - <<<"qdisc replace dev roce0 root handle 1: prio
        qdisc add dev roce0 parent 1:3 netem loss 100%
        filter add dev roce0 parent 1: protocol ip u32 match ip protocol 17 0xff flowid 1:3"
}

# cut_during_job MODE TIMEOUT: the job goes on in the background.
cut_during_job() {
    rm -f "done" "$scratch/cut"
    MPIR_CVAR_CH4_SECURE_TIMEOUT=$2 launch "$1" 2 outages busy >"$scratch/cut" &
    until (($(grep -sc '^ready' "$scratch/cut") + 0 == 2)) || ! kill -0 $!; do sleep 0.2; done
    cut_rdma
}

test_cut_link() {
    local mode
    for mode in connected datagram; do
        # Longer than an adapter's own limit, which is 8 s.
        cut_during_job "$mode" 20
        sleep 15
        tc qdisc delete dev roce0 root
        touch "done"
        wait $!
        ran_on "$mode" "$(<"$scratch/cut")"
        report $? "$mode: a job survives an outage that is shorter than TIMEOUT" "$(<"$scratch/cut")"

        cut_during_job "$mode" 8
        SECONDS=0
        ! wait $! && grep -q 'lost contact with rank' "$scratch/cut"
        report $? "$mode: a dead link ends it, after $SECONDS s with a TIMEOUT of 8" "$(<"$scratch/cut")"
        tc qdisc delete dev roce0 root
    done
}
