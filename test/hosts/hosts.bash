# Test hosts on one machine that share no memory and no network with each other or with it. Each
# has its own network, mount, IPC and UTS namespaces, /dev/shm and boot id; files are shared. A bridge
# joins them in the namespace of a switch, where mpiexec runs. It needs root.
#
#   make_hosts FOLDER 3
#   mpiexec_on_hosts mpiexec -hosts "$(host_address 1):2,$(host_address 2):1" -n 3 ./program
#   remove_hosts
#
# TEST_HOSTS names the folder, which has a file for each address with the process that holds its
# namespaces. Those processes end by themselves when the shell that made them does, or when
# TEST_HOSTS_OWNER does if that names a process.

enter_host=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/enter
switch_address=192.0.2.254

host_address() {
    echo "192.0.2.$1"
}

can_make_hosts() {
    ((EUID == 0)) && command -v ip nsenter >/dev/null && unshare --net --mount --ipc --uts true 2>/dev/null
}

# on_host ADDRESS COMMAND...
on_host() {
    nsenter --target "$(<"$TEST_HOSTS/$1")" --net --mount --ipc --uts --wd="$PWD" "${@:2}"
}

# hold_namespaces ADDRESS NAME
hold_namespaces() {
    local holder
    cat /proc/sys/kernel/random/uuid >"$TEST_HOSTS/boot-id-$2"
    # shellcheck disable=SC2016 # for the inner shell
    read -r holder < <(unshare --net --mount --ipc --uts bash -ec '
        mount -t tmpfs tmpfs /dev/shm
        mount -t sysfs sysfs /sys
        mount --bind "$1" /proc/sys/kernel/random/boot_id
        echo "$2" >/proc/sys/kernel/hostname
        ip link set lo up
        echo $$
        exec tail --pid "$3" -f /dev/null &>/dev/null' \
        - "$TEST_HOSTS/boot-id-$2" "$2" "${TEST_HOSTS_OWNER:-$$}" </dev/null 3>&-) &&
        echo "$holder" >"$TEST_HOSTS/$1"
}

# The kernel may take a second to say that a link is up, and until then UCX passes it over.
await_link() {
    for _ in {1..300}; do
        [[ $(on_host "$1" cat /sys/class/net/eth0/operstate) == up ]] && return
        sleep 0.1
    done
    echo "the link of $1 did not come up" >&2
    return 1
}

# make_hosts FOLDER COUNT: each host's link is eth0, and its port on the switch is portN.
make_hosts() {
    local number address
    export TEST_HOSTS=$1
    mkdir -p "$TEST_HOSTS" && hold_namespaces "$switch_address" switch || return
    on_host "$switch_address" ip -batch - <<<"link add eth0 mtu 9000 type bridge
        address add $switch_address/24 dev eth0
        link set eth0 up" || return
    for ((number = 1; number <= $2; number++)); do
        address=$(host_address "$number")
        hold_namespaces "$address" "host$number" || return
        on_host "$switch_address" ip -batch - <<<"link add port$number mtu 9000 type veth \
            peer name eth0 mtu 9000 netns $(<"$TEST_HOSTS/$address")
            link set port$number master eth0 up" || return
        on_host "$address" ip -batch - <<<"address add $address/24 dev eth0
            link set eth0 up" || return
    done
    for ((number = 1; number <= $2; number++)); do
        await_link "$(host_address "$number")" || return
    done
    await_link "$switch_address"
}

remove_hosts() {
    local file
    for file in "${TEST_HOSTS-/nonexistent}"/192.*; do
        [[ ! -e $file ]] || { kill "$(<"$file")" && rm "$file"; }
    done
}

# mpiexec_on_hosts MPIEXEC ARGUMENT...
mpiexec_on_hosts() {
    on_host "$switch_address" "$1" -launcher ssh -launcher-exec "$enter_host" \
        -localhost "$switch_address" "${@:2}"
}

# shared_between ADDRESS ADDRESS: prints a word for each thing that the two have in common.
shared_between() {
    local space segment file=/dev/shm/shared-between-$$
    for space in net mnt ipc uts; do
        [[ $(on_host "$1" readlink "/proc/self/ns/$space") != "$(on_host "$2" readlink "/proc/self/ns/$space")" ]] ||
            echo "$space"
    done
    for space in hostname random/boot_id; do
        [[ $(on_host "$1" cat "/proc/sys/kernel/$space") != "$(on_host "$2" cat "/proc/sys/kernel/$space")" ]] ||
            echo "${space#*/}"
    done
    on_host "$1" touch "$file"
    ! on_host "$2" test -e "$file" || echo /dev/shm
    on_host "$1" rm "$file"
    segment=$(on_host "$1" ipcmk --shmem 1 | grep -oE '[0-9]+$')
    ! on_host "$2" ipcs --shmems --id "$segment" 2>/dev/null | grep -q bytes= || echo sysv
    on_host "$1" ipcrm --shmem-id "$segment"
}

# hosts_are_separate COUNT: the control is that a host shares all eight things with itself.
hosts_are_separate() {
    local number first
    first=$(host_address 1)
    (($(shared_between "$first" "$first" | wc -l) == 8)) || return
    for ((number = 1; number <= $1; number++)); do
        [[ -z $(shared_between "$(host_address "$number")" "$(host_address $((number % $1 + 1)))") ]] || return
    done
}
