# Where a Slurm job's secret comes from: a MUNGE credential, or the key file.
# bats file_tags=munge
# shellcheck disable=SC2030,SC2031 # each test has its own variables
# shellcheck disable=SC2016 # for the tasks' shells

# shellcheck source=test/full/slurm.bash
source "$BATS_TEST_DIRNAME/slurm.bash"

srun=("${alice[@]}" srun --nodes 2 --mpi=pmi2)
mpiexec=("${alice[@]}" salloc --quiet --nodes 2 --ntasks 2 mpiexec)

to_hex() { od -An -v -tx1 | tr -d ' \n'; }
from_hex() { tr a-f A-F | basenc --base16 --decode; }

# As an eavesdropper sees it, in hexadecimal.
credential_in_capture() {
    grep -aoE ':munge:[0-9a-f]+' "$capture" | sed -n 's/.*://p;q'
}

# open_as USER HOST CREDENTIAL: its payload goes to the file `payload`.
open_as() {
    rm -f payload
    run "$login" "$1" "$2" unmunge --output payload < <(from_hex <<<"$3")
}

# After a captured job of alice's: she can open its credential, nobody else can, and the secret in
# it was never on the wire.
secret_is_private() {
    credential=$(credential_in_capture)
    for user in bob root; do
        open_as $user host2 "$credential"
        failed "Unauthorized credential"
        [[ ! -s payload ]]
    done
    open_as alice switch "$credential"
    secret=$(head -c 32 payload | to_hex)
    [[ $secret =~ ^[0-9a-f]{64}$ ]]
    to_hex <"$capture" >capture.hex
    grep -qF "$(printf %s "${credential:0:40}" | to_hex)" capture.hex # the control
    run ! grep -qF -e "$secret" -e "$(printf %s "$secret" | to_hex)" capture.hex
}

# announce TEXT: a step whose rank 0 announces that, as anyone could who alters PMI on its way.
announce() {
    cat >forger <<'TEXT'
((SLURM_PROCID == 0)) || exec "$1" all
ask() { echo "$*" >&"$PMI_FD" && read -ru "$PMI_FD" answer; }
ask cmd=init pmi_version=1 pmi_subversion=1
ask cmd=get_my_kvsname
name=${answer##*=}
ask cmd=barrier_in
ask cmd=put "kvsname=$name" key=secure-secret "value=$2"
ask cmd=barrier_in
ask cmd=barrier_in
TEXT
    launch "${srun[@]}" "${@:2}" -n 2 bash forger "$programs/traffic" "$1"
}

# announce_made_by USER MUNGE_OPTION...
announce_made_by() {
    announce "7:munge:$("$login" "$1" host1 munge --string "$(printf %064d 0)" "${@:2}" | to_hex)"
}

@test "each step has a secret of its own, which only its user can open" {
    for pmi in pmi2 pmi2 pmix; do
        captured "${srun[@]}" --mpi=$pmi -n 2 "$programs/traffic" all
        succeeded passed
        secret_is_private
        echo "$secret" >>secrets
    done
    (($(sort -u secrets | wc -l) == 3))
}

@test "so has mpiexec in an allocation" {
    build show_secret
    captured "${mpiexec[@]}" sh -c '"$0" >"offered-$PMI_RANK"' "$programs/show_secret"
    succeeded
    secret_is_private
    [[ $(<offered-1) == "$secret" ]]
}

@test "a credential of another step, or of another job, is refused" {
    job_id=$("${alice[@]}" salloc --no-shell --nodes 2 --ntasks 2 2>&1 | grep -oE '[0-9]+$' | head -1)
    captured "${srun[@]}" --jobid "$job_id" -n 2 "$programs/traffic" all
    succeeded passed
    announce "7:munge:$(credential_in_capture)" --jobid "$job_id"
    failed "authentication failed for the MUNGE credential of rank 0: it was made for another job or step"
    "${alice[@]}" scancel "$job_id"
    announce "7:munge:$(credential_in_capture)"
    failed "it was made for another job or step"
}

@test "a proxy refuses the credential of another allocation" {
    captured "${mpiexec[@]}" true
    route=$(grep -aoE '[0-9]+:munge:[0-9a-f]+' "$capture" | head -1)
    launch "${srun[@]}" -n 2 hydra_pmi_proxy --secret-route "$route"
    failed "authentication failed for the MUNGE credential of mpiexec: it was made for another job"
}

@test "a credential that another user made, or can read, is refused" {
    announce_made_by bob --restrict-uid alice
    failed "user ${user_ids[bob]} made it, and this is user ${user_ids[alice]}"
    announce_made_by root --restrict-uid alice
    failed "user 0 made it"
    announce_made_by bob --restrict-uid bob
    failed "it is for another user"
    announce_made_by alice
    failed "other users can read it"
    announce_made_by alice --restrict-uid alice --cipher none
    failed "other users can read it"
}

has_expired() {
    open_as alice switch "$1"
    [[ $output == *Expired* ]]
}

@test "a credential that has expired, or was altered, is refused" {
    credential=$("${alice[@]}" munge --restrict-uid alice --ttl 1 --string text | to_hex)
    eventually has_expired "$credential"
    announce "7:munge:$credential"
    failed "it has expired, or the hosts' clocks differ"
    announce "7:munge:${credential:0:120}4141414141414141${credential:136}"
    failed "it was altered, or the hosts' MUNGE keys differ"
    announce "7:munge:zz"
    failed "it is garbled"
}

@test "PMI cannot steer a step to the key file" {
    "${alice[@]}" mpisecure keygen
    announce "7:key-file:$(printf %064d 0)"
    failed "rank 0 takes the job secret from the key file, but this host has MUNGE"
}

@test "all 48 ranks of a node open one credential" {
    build placement
    for pmi in pmi2 pmix; do
        launch "${srun[@]}" --mpi=$pmi -n 96 --ntasks-per-node 48 "$programs/placement" show
        succeeded "rank 95 of 96: 48 on the node"
    done
}

@test "MUNGE is found where slurm.conf has it" {
    daemon host1 /usr/sbin/munged --foreground --force --key-file "$cluster/munge.key" \
        --socket /run/munge/other --pid-file /run/munge/other.pid --seed-file /run/munge/other.seed
    eventually "$login" root host1 test -S /run/munge/other
    echo AuthInfo=socket=/run/munge/other >slurm.conf
    launch "${srun[@]}" --nodes 1 --nodelist host1 -n 2 env SLURM_CONF="$PWD/slurm.conf" "$programs/traffic" all
    succeeded passed
    launch "${srun[@]}" --nodes 1 --nodelist host2 -n 2 env SLURM_CONF="$PWD/slurm.conf" "$programs/traffic" all
    failed "there is no socket /run/munge/other" "mpisecure keygen"
    SLURM_CONF=$PWD/slurm.conf launch "$login" alice host1 mpisecure info
    succeeded "/run/munge/other, for Slurm jobs"
    SLURM_CONF=$PWD/slurm.conf launch "$login" alice host2 mpisecure info
    succeeded "not available: there is no socket /run/munge/other"
}

@test "AuthType=munge is auth/munge" {
    echo AuthType=munge >slurm.conf
    launch "${srun[@]}" -n 2 env SLURM_CONF="$PWD/slurm.conf" "$programs/traffic" all
    succeeded passed
}

@test "without MUNGE, a step takes the key file, or says how to make one" {
    echo AuthType=auth/slurm >slurm.conf
    task=(env SLURM_CONF="$PWD/slurm.conf" "$programs/traffic" all)
    launch "${srun[@]}" -n 2 "${task[@]}"
    failed "Slurm uses auth/slurm" "mpisecure keygen"
    "${alice[@]}" mpisecure keygen
    captured "${srun[@]}" -n 2 "${task[@]}"
    succeeded passed
    capture_is_sealed
    launch "${srun[@]}" -n 2 sh -c '[ "$SLURM_PROCID" = 1 ] || shift 2; exec "$@"' - "${task[@]}"
    failed "rank 0 takes the job secret from MUNGE, which is not in use here"
}

@test "KEY_FILE gives each user a key file, which then serves in place of MUNGE" {
    export MPIR_CVAR_CH4_SECURE_KEY_FILE=$PWD/key-of-%u
    "${alice[@]}" mpisecure keygen
    [[ -e key-of-alice ]]
    for pmi in pmi2 pmix; do
        captured "${srun[@]}" --mpi=$pmi -n 2 "$programs/traffic" all
        succeeded passed
        capture_is_sealed
        [[ -z $(credential_in_capture) ]]
    done
    captured "${mpiexec[@]}" "$programs/traffic" all
    succeeded passed
    capture_is_sealed
    [[ -z $(credential_in_capture) ]]
    # He has made none.
    captured "${bob[@]}" srun --nodes 2 --mpi=pmi2 "$programs/traffic" all
    succeeded passed
    [[ -n $(credential_in_capture) ]]
}

@test "a key file that KEY_FILE names and the user cannot use stops the job" {
    export MPIR_CVAR_CH4_SECURE_KEY_FILE=$PWD/key
    "${bob[@]}" mpisecure keygen
    launch "${srun[@]}" -n 2 "$programs/traffic" all
    failed "it belongs to another user" "%u"
    launch "${mpiexec[@]}" "$programs/traffic" all
    failed "it belongs to another user" "-launcher ssh"
    launch "${alice[@]}" mpisecure info
    succeeded "unusable: it belongs to another user"
    mkdir -m 700 closed
    MPIR_CVAR_CH4_SECURE_KEY_FILE=$PWD/closed/key launch "${srun[@]}" -n 2 "$programs/traffic" all
    failed "may not enter a folder"
}

@test "nodes with different key files say so" {
    for host in host1 host2; do "${alice[@]}" mpisecure keygen --file "$PWD/$host"; done
    launch "${srun[@]}" -n 2 sh -c 'MPIR_CVAR_CH4_SECURE_KEY_FILE=$PWD/$(hostname) exec "$0" all' "$programs/traffic"
    failed "authentication failed for the announcement of rank 0" "key files differ"
}

@test "two jobs with one key file share no key but that" {
    build note_keys -shared -fPIC -ldl
    export MPIR_CVAR_CH4_SECURE_KEY_FILE=$PWD/key
    "${alice[@]}" mpisecure keygen
    for notes in first second; do
        launch "${srun[@]}" -n 2 env KEY_NOTES=$notes LD_PRELOAD="$programs/note_keys" "$programs/traffic" all
        succeeded passed
        od -An -v -tx1 -w32 $notes | tr -d ' ' | sort -u >$notes.keys
    done
    (($(wc -l <first.keys) >= 7))
    [[ $(comm -12 first.keys second.keys) == "$(awk -F: '{ print $3 }' key)" ]]
}
