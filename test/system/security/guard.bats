# The guard, which gives a program our library or stops it, whichever launcher starts it.
# shellcheck disable=SC2016,SC2030,SC2031 # for the inner shells; each test has its own environment

# shellcheck source=test/system/site.bash
source "$BATS_TEST_DIRNAME/../site.bash"

allow=MPIR_CVAR_CH4_SECURE_ALLOW_OTHER_MPI

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    export UCX_TLS=sm,self
    unset LD_LIBRARY_PATH LD_AUDIT
    libraries=/usr/lib/$(cc -print-multiarch)
}

guarded() {
    launch env LD_AUDIT="$guard" "$@"
}

# As a launcher would start one of two ranks.
guarded_rank() {
    guarded PMI_RANK=0 PMI_SIZE=2 "$@"
}

# with_rpath SOURCE [FLAG...]: ./program, which LD_LIBRARY_PATH cannot take from Debian's MPICH.
with_rpath() {
    local compiler=mpicc.mpich
    [[ $1 != *.F90 ]] || compiler=mpifort.mpich
    [[ $1 != *.cpp ]] || compiler=mpicxx.mpich
    needs "$compiler"
    "$compiler" "$root/test/mpi/$1" -o program -Wl,--disable-new-dtags,-rpath,"$libraries" "${@:2}"
}

# ./other, whose MPI has another interface than MPICH's. The library's code leaves a mark.
with_other_interface() {
    echo 'int creat(const char*, int); int PMPI_Init(void) { return 0; }
        __attribute__((constructor)) void mark(void) { creat("ran", 0600); }' >vendor.c
    cc -shared -fPIC vendor.c -o libvendor.so "$@"
    echo 'int PMPI_Init(void); int main(void) { return PMPI_Init(); }' | cc -x c - -x none "$PWD/libvendor.so" -o other
}

# ./ssh, which like the real one passes no variables on.
without_variables() {
    printf '#!/bin/sh\nwhile [ "${1#-}" != "$1" ]; do shift; done\nshift\nexec env -i PATH=/usr/bin sh -c "$*"\n' >ssh
    chmod +x ssh
}

@test "a program for another MPICH gets our library, whatever its RPATH or LD_PRELOAD" {
    with_rpath protection.c
    LD_LIBRARY_PATH=$SECURE_PREFIX/lib launch ./program
    has "during, by version: none"
    guarded ./program
    succeeded "during, by version: cipher="
    guarded LD_PRELOAD="$libraries/libmpich.so.12" ./program
    succeeded "during, by version: cipher="
    LD_AUDIT=$guard run -0 mpisecure check ./program
}

@test "our mpiexec sets the guard by itself, beside the user's own audit library" {
    with_rpath traffic.c
    MPIR_CVAR_CH4_SECURE_VERBOSE=yes launch mpiexec "${two_proxies[@]}" -n 2 ./program all
    succeeded passed "with ChaCha20-Poly1305"
    echo 'unsigned la_version(unsigned version) { return version; }' | cc -shared -x c - -o own.so
    launch mpiexec -genvnone -n 2 -env LD_AUDIT "$PWD/own.so" /usr/bin/printenv LD_AUDIT : -n 1 /usr/bin/printenv LD_AUDIT
    [[ $(sort <<<"$output" | xargs) == "$guard $guard:$PWD/own.so $guard:$PWD/own.so" ]] || fail "wrong lists"
    guarded mpiexec -n 1 printenv LD_AUDIT
    [[ $output == "$guard" ]] || fail "wrong list"
}

@test "another MPICH's mpiexec gives way to ours if its ranks would have no secret" {
    with_rpath traffic.c
    MPIR_CVAR_CH4_SECURE_VERBOSE=yes guarded mpiexec.mpich -n 2 ./program all
    succeeded passed "with ChaCha20-Poly1305" "mpiexec.hydra is another MPI's launcher"
    guarded mpirun.mpich -n 1 printf '<%s>' "two words" ""
    succeeded "<two words><>"
    guarded mpirun -n 1 true
    [[ $status == 0 && -z $output ]] || fail "ours gave way"
    mpisecure keygen
    guarded mpiexec.mpich -n 1 sh -c 'readlink /proc/$PPID/exe'
    [[ $output == /usr/bin/hydra_pmi_proxy ]] || fail "it gave way"
}

@test "another MPICH's mpiexec passes the guard on, even after -genvnone" {
    needs mpiexec.mpich
    mpisecure keygen
    with_other_interface
    # That mpiexec dies of SIGPIPE if rank 0 has gone before it has passed on the end of its input.
    # shellcheck disable=SC2016 # for the ranks' shells
    guarded mpiexec.mpich -genvnone "${two_proxies[@]}" -n 2 /bin/sh -c '/usr/bin/printenv LD_AUDIT; [ "$PMI_RANK" != 0 ] || /bin/cat'
    [[ $(xargs <<<"$output") == "$guard $guard" ]] || fail "wrong lists"
    without_variables
    guarded mpiexec.mpich -genvnone -launcher ssh -launcher-exec ./ssh -localhost 127.0.0.1 -hosts 127.0.0.2 -n 2 ./other
    failed "loads another MPI library"
}

@test "Open MPI's mpirun passes the guard on to another host" {
    local bin=${SECURE_PEERS-}/openmpi/usr/bin
    [[ -x $bin/orterun ]] || skip "Open MPI's mpirun has not been fetched"
    with_other_interface
    without_variables
    local mpirun=("$bin/orterun" --allow-run-as-root --launch-agent "$bin/orted" --mca plm_rsh_agent "$PWD/ssh"
        --mca oob_tcp_if_include lo --mca if_base_do_not_resolve 1 --host far:2)
    guarded "${mpirun[@]}" -n 2 ./other
    failed "loads another MPI library"
    guarded "${mpirun[@]}" -n 1 /usr/bin/true : -n 1 ./other
    failed "loads another MPI library"
    [[ ! -e ran ]]
    guarded "${mpirun[@]}" -n 1 ./other
    [[ -e ran ]]
}

@test "programs in Fortran and C++ get our bindings" {
    export MPIR_CVAR_CH4_SECURE_VERBOSE=yes
    for source in sum.cpp sum.F90; do
        [[ $source != *.F90 || -e $SECURE_PREFIX/bin/mpifort ]] || skip "it was built without Fortran"
        with_rpath "$source"
        launch mpiexec -n 2 ./program
        succeeded "sum 2" "with ChaCha20-Poly1305"
        guarded ldd ./program
        lacks "$libraries/libmpich"
    done
}

@test "a library that is opened later is replaced too, by any of its names" {
    needs mpicc.mpich
    mkdir lib && ln -s "$libraries/libmpich.so.12" lib/libmpi.so && ln -s "$libraries/libmpich.so.12" libmpi-0a1b2c3d.so.12.2
    local script='
import ctypes, sys
text = ctypes.create_string_buffer(8192)
ctypes.CDLL(sys.argv[1]).MPI_Get_library_version(text, ctypes.byref(ctypes.c_int()))
print(text.value.decode())'
    for name in libmpich.so.12 "$(realpath lib/libmpi.so)" "$PWD/lib/libmpi.so" ./libmpi-0a1b2c3d.so.12.2; do
        guarded python3 -c "$script" "$name"
        succeeded ch4:secure
        launch python3 -c "$script" "$name"
        succeeded ch4:ucx
    done
    # A copy under a name that says nothing is stopped.
    cp "$libraries/libmpich.so.12" libcopy.so
    guarded_rank python3 -c "$script" ./libcopy.so
    failed "another MPI library, ./libcopy.so"
}

@test "a rank with any other MPI is stopped with the reason, before its code runs" {
    for style in gnu sysv; do
        with_other_interface -Wl,--hash-style=$style
        guarded_rank ./other
        failed "$PWD/other on $(hostname) loads another MPI library, $PWD/libvendor.so" "would not encrypt" "$allow"
        guarded_rank python3 -c 'import ctypes; ctypes.CDLL("./libvendor.so")'
        failed "another MPI library"
        launch mpiexec -n 2 ./other
        failed "another MPI library"
        [[ ! -e ran ]]
    done
    guarded_rank ldd ./other
    succeeded libvendor.so
    launch ./other
    [[ -e ran ]]
}

@test "a program with another MPI runs if it is alone, and not among several under any launcher" {
    local variables
    with_other_interface
    for variables in {PMI_FD=9,PMI_PORT=a:1}{," PMI_SIZE=2"} "PMI_FD=9 PMI_SIZE=1 PMI_SPAWNED=1" PMIX_RANK=0 \
        {OMPI,MV2}_COMM_WORLD_SIZE=2 "OMPI_COMM_WORLD_SIZE=1 OMPI_PARENT_PORT=1" PALS_RANKID=0 \
        "SLURM_JOB_ID=1 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2"; do
        # shellcheck disable=SC2086 # several words
        guarded $variables ./other
        failed "loads another MPI library"
    done
    [[ ! -e ran ]]
    for variables in "" "PMI_FD=9 PMI_SIZE=1" "PMIX_RANK=0 OMPI_COMM_WORLD_SIZE=1" "SLURM_JOB_ID=1 SLURM_NTASKS=8" \
        "SLURM_JOB_ID=1 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1" "mpiexec -n 1"; do
        # shellcheck disable=SC2086
        guarded $variables ./other
        [[ $status == 0 && -z $output ]] || fail "it was disturbed by $variables"
        rm ran
    done
}

@test "a program that is alone with another MPI is stopped when it looks for a peer" {
    local call binding
    for call in MPI_Comm_{accept,connect,join,spawn,spawn_multiple} PMPI_Comm_connect; do
        echo "int puts(const char*); int PMPI_Init(void) { return 0; } void $call(void) { puts(\"met\"); }" |
            cc -shared -fPIC -x c - -o libvendor.so
        for binding in -Wl,-z,lazy -fno-plt; do
            echo "void $call(void); int main(int count, char** words) { if (count > 1) $call(); }" |
                cc -x c - -x none "$PWD/libvendor.so" $binding -o other
            guarded ./other
            succeeded
            guarded ./other meet
            failed "may spawn or connect to a peer" libvendor.so
        done
    done
    guarded python3 -c "import ctypes; ctypes.CDLL('./libvendor.so').$call()"
    failed "may spawn or connect to a peer"
    guarded "$allow=yes" ./other meet
    succeeded met "NOT encrypted"
}

@test "a preloaded profiler that defines PMPI_Init is not taken for another MPI" {
    cat >profiler.c <<'END'
#include <dlfcn.h>
#include <stdio.h>
int MPI_Init(int* count, char*** words) {
    puts("profiled");
    return ((typeof(MPI_Init)*)dlsym(RTLD_NEXT, "PMPI_Init"))(count, words);
}
int PMPI_Init(int*, char***) __attribute__((alias("MPI_Init")));
END
    with_rpath protection.c
    for style in gnu sysv; do
        cc -D_GNU_SOURCE -shared -fPIC profiler.c -Wl,--hash-style=$style -o profiler.so
        guarded_rank LD_PRELOAD="$PWD/profiler.so" /bin/true
        [[ $status == 0 && -z $output ]] || fail "it was disturbed"
    done
    echo '#include <mpi.h>
        int main(void) { return MPI_Init(0, 0) + MPI_Finalize(); }' | mpicc.mpich -x c - -o program
    launch mpiexec -n 2 -genv LD_PRELOAD "$PWD/profiler.so" ./program
    succeeded profiled
    guarded LD_PRELOAD="$PWD/profiler.so" mpisecure check ./program
    succeeded "which is mpich-secure"
    # The MPI behind it still counts, and so does a whole MPI that looks symbols up.
    with_other_interface
    guarded_rank LD_PRELOAD="$PWD/profiler.so" ./other
    failed "another MPI library, $PWD/libvendor.so"
    cc -D_GNU_SOURCE -shared -fPIC profiler.c -x c - -o whole.so <<<'void PMPI_Group_range_excl(void) {}'
    guarded_rank LD_PRELOAD="$PWD/whole.so" /bin/true
    failed "another MPI library"
}

@test "a rank with an MPI linked in is stopped, even if it is stripped" {
    needs mpicc.mpich mpiexec.mpich
    # shellcheck disable=SC2046 # several words
    cc "$root/examples/heat.c" $(pkg-config --cflags "$libraries/pkgconfig/mpich.pc") "$libraries/libmpich.a" -lm \
        -Wl,--unresolved-symbols=ignore-all -o linked 2>/dev/null || skip "Debian's static MPICH does not link"
    strip linked -o stripped
    mpisecure keygen
    for program in linked stripped; do
        guarded mpiexec.mpich -n 2 "./$program"
        failed "has another MPI library linked in"
    done
}

@test "the option and the variable allow another MPI, and say that they were used" {
    with_rpath protection.c
    launch mpiexec -allow-other-mpi -genvnone -n 1 ./program
    has "warning: -allow-other-mpi lets ranks" "NOT encrypted" "during, by version: none"
    launch env "$allow=yes" mpiexec -n 1 ./program
    has "warning: $allow lets ranks" "during, by version: none"
    launch mpiexec -genv "$allow" on -n 1 ./program
    has "NOT encrypted: $allow allows that" "during, by version: none"
    launch mpiexec -genv "$allow" yes -n 1 env -u LD_AUDIT ./program
    has "NOT encrypted: $allow allows that"
    launch mpiexec -n 1 -env "$allow" yes true : -n 1 sh -c "echo \"second has <\$$allow>\""
    succeeded "second has <>"
    guarded "$allow=yes" mpiexec.mpich -n 1 ./program
    has "NOT encrypted: $allow allows that" "during, by version: none"
    with_other_interface
    guarded "$allow= On " ./other
    succeeded "NOT encrypted"
    guarded_rank "$allow=no" ./other
    failed "is stopped"
    guarded_rank "$allow=perhaps" ./other
    failed "is stopped" '"perhaps"'
}

@test "the policy file can forbid that, and one that cannot be used allows nothing" {
    make_site "ALLOW_OTHER_MPI = no"
    with_other_interface
    launch "${at_site[@]}" mpiexec -allow-other-mpi -n 1 ./other
    failed "-allow-other-mpi is refused" mpich-secure.policy
    guarded_rank "${at_site[@]}" ./other
    failed "The policy file forbids"
    guarded_rank "$allow=yes" "${at_site[@]}" ./other
    failed "is stopped" "pins it to"
    launch "${at_site[@]}" mpiexec -genv "$allow" yes -n 2 ./other
    failed "is stopped" "pins it to"
    with_rpath protection.c
    launch "${at_site[@]}" mpiexec -genv "$allow" yes -n 1 env -u LD_AUDIT ./program
    failed "forbids other MPI libraries"
    make_site "ALLOW_OTHER_MPI = maybe"
    guarded_rank "$allow=yes" "${at_site[@]}" ./other
    failed "is stopped" "line 1"
    [[ ! -e ran ]]
    make_site "ALLOW_OTHER_MPI = yes"
    guarded "${at_site[@]}" ./other
    succeeded "the policy file allows that"
}

@test "bench measures the other MPI with the module's variables set" {
    needs mpicc.mpich
    mpicc.mpich "$root"/src/tool/measure/*.c -o measure
    local bench=(LD_LIBRARY_PATH="$SECURE_PREFIX/lib" mpisecure bench --seconds 0.01 --tests latency --sizes 8 --program ./measure)
    guarded "${bench[@]}" --mpiexec mpiexec.mpich
    succeeded ch4:ucx p50_us
    lacks ch4:secure
    guarded "${bench[@]}" --mpiexec mpiexec
    succeeded ch4:secure
    lacks "NOT encrypted"
}

@test "programs without MPI, and profilers of it, are not disturbed" {
    echo 'int MPI_Init(void) { return 0; }' | cc -shared -x c - -o libserial.so
    guarded LD_PRELOAD="$PWD/libserial.so" sh -c 'echo a | tr a b; python3 -c "print(1)"'
    [[ $status == 0 && $output == $'b\n1' ]] || fail "it was disturbed"
    diff <(env -i LD_AUDIT="$guard" /usr/bin/env) - <<<"LD_AUDIT=$guard"
    [[ $(LD_AUDIT=$guard ls /proc/self/fd) == "$(ls /proc/self/fd)" ]]
}

@test "sanitizers, and other libraries with much thread-local storage, still load" {
    echo 'int puts(const char*); char* getenv(const char*);
        int main(int count, char** words) { puts(words[1]); return getenv("GLIBC_TUNABLES") != 0; }' >echo.c
    echo '__thread char room[100000] __attribute__((tls_model("initial-exec"))); char* use(void) { return room; }' |
        cc -shared -fPIC -x c - -o libroomy.so
    for flag in -fsanitize={address,thread,leak,undefined} "-Wl,--no-as-needed,$PWD/libroomy.so"; do
        cc echo.c "$flag" -o echo
        guarded setarch -R ./echo "two words"
        [[ $status == 0 && $output == "two words" ]] || fail "$flag was disturbed"
    done
    with_rpath protection.c -fsanitize=address
    guarded ASAN_OPTIONS=detect_leaks=0 setarch -R ./program
    succeeded "during, by version: cipher="
}

# tls_library NAME BYTES [ALIGNMENT]: libNAME.so, which needs that much static thread-local storage.
tls_library() {
    echo "__thread char $1[$2] __attribute__((tls_model(\"initial-exec\"), aligned(${3-8}))); char* use_$1(void) { return $1; }" |
        cc -shared -fPIC -x c - -o "lib$1.so"
}

# undisturbed COMMAND...: it succeeds, and prints the same as without the guard.
undisturbed() {
    launch env "$@"
    succeeded
    local expected=$output
    guarded "$@"
    [[ $status == 0 && $output == "$expected" ]] || fail "$* was disturbed"
}

@test "thread-local storage is found wherever a library's headers lie, and whoever asks for it" {
    tls_library far 20000
    python3 -c '
import struct
data = bytearray(open("libfar.so", "rb").read())
(start,), (count,) = struct.unpack_from("Q", data, 32), struct.unpack_from("H", data, 56)
struct.pack_into("Q", data, 32, 1 << 20)
open("libfar.so", "wb").write(data.ljust(1 << 20, b"\0") + data[start:start + 56 * count])'
    undisturbed LD_PRELOAD="$PWD/libfar.so" /bin/true
    echo '__thread char lent[20000];' | cc -shared -fPIC -x c - -o liblender.so
    echo 'extern __thread char lent[] __attribute__((tls_model("initial-exec"))); char* use(void) { return lent; }' |
        cc -shared -fPIC -x c - -x none "$PWD/liblender.so" -o libborrower.so
    undisturbed LD_PRELOAD="$PWD/libborrower.so" /bin/true
    undisturbed LD_PRELOAD="$PWD/libfar.so $PWD/libborrower.so" "$(ldd /bin/echo | grep -o '/[^ ]*/ld-[^ ]*')" /bin/echo "two words"
}

@test "a program that is given more thread-local storage keeps its name, its tunables and its room for dlopen" {
    tls_library first 700 && tls_library later 1400 && tls_library large 50000
    echo 'void* dlopen(const char*, int); int main(int count, char** words) { return !dlopen(words[1], 2); }' |
        cc -x c - -x none -Wl,--no-as-needed "$PWD/libfirst.so" -o opener
    undisturbed ./opener ./liblater.so
    for room in 60000 0xEa60 0165140; do
        undisturbed GLIBC_TUNABLES=glibc.rtld.optional_static_tls=$room:glibc.malloc.perturb=0 ./opener ./liblarge.so
    done
    printf '%s\n' '#!/bin/sh -e' 'read -r name </proc/$$/comm; echo "$name $0 $# $* $- $GLIBC_TUNABLES"' >script
    chmod +x script
    undisturbed GLIBC_TUNABLES=glibc.malloc.perturb=0 LD_PRELOAD="$PWD/liblarge.so" ./script ./script "two words"
    with_other_interface -Wl,--no-as-needed "$PWD/liblarge.so"
    guarded "$allow=yes" ./other
    [[ $(grep -c "NOT encrypted" <<<"$output") == 1 ]] || fail "not one warning"
}

@test "a program whose thread-local storage glibc cannot align for the guard runs without it, but not as a rank" {
    tls_library aligned 8 4096
    undisturbed LD_PRELOAD="$PWD/libaligned.so" /bin/echo ran
    guarded_rank LD_PRELOAD="$PWD/libaligned.so" /bin/echo ran
    failed "without the guard" libaligned.so "$allow"
}

@test "gdb and Valgrind are not disturbed, and what they run is guarded" {
    needs gdb valgrind
    with_rpath protection.c -g
    guarded gdb -nx -batch -ex "break main" -ex run -ex "info sharedlibrary libmpi" -ex continue ./program
    has "Breakpoint 1, main" "$SECURE_PREFIX/lib/libmpi.so.12" "during, by version: cipher="
    guarded VALGRIND_OPTS=-q valgrind --error-exitcode=9 --leak-check=full --errors-for-leak-kinds=all /bin/true
    [[ $status == 0 && -z $output ]] || fail "it was disturbed"
    echo 'void free(void*); char byte; int main(void) { free(&byte); }' | cc -w -x c - -o faulty
    guarded valgrind ./faulty
    has "ERROR SUMMARY: 1 errors"
    with_other_interface
    guarded_rank valgrind -q ./other
    failed "another MPI library"
}

@test "a container that lacks the guard hears nothing of it, and one that has it is guarded" {
    needs bwrap
    local box=(bwrap --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64)
    "${box[@]}" /usr/bin/true 2>/dev/null || skip "bubblewrap cannot make a container here"
    guarded "${box[@]}" --tmpfs /tmp /usr/bin/echo inside
    [[ $status == 0 && $output == inside ]] || fail "it was disturbed"
    # The control: without the guard's help, the loader complains.
    launch "${box[@]}" --setenv LD_AUDIT "$guard" /usr/bin/echo inside
    has "cannot be loaded"
    with_other_interface
    guarded_rank bwrap --dev-bind / / ./other
    failed "another MPI library"
}

@test "one of several ranks may not enter a container that lacks the guard, unless that is allowed" {
    needs bwrap
    local box=(bwrap --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc)
    "${box[@]}" /usr/bin/true 2>/dev/null || skip "bubblewrap cannot make a container here"
    launch mpiexec -n 2 "${box[@]}" --unshare-all /usr/bin/echo inside
    failed "bwrap on $(hostname) would run a rank without the guard" "its container lacks $guard" "$allow"
    lacks inside
    launch mpiexec -allow-other-mpi -n 2 "${box[@]}" /usr/bin/echo inside
    succeeded inside "without the guard" "NOT encrypted"
    # Neither a lone rank nor a task with no way to find others has a peer.
    undisturbed PMI_RANK=0 PMI_SIZE=1 "${box[@]}" /usr/bin/ls /proc/self/fd
    undisturbed SLURM_JOB_ID=1 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 "${box[@]}" /usr/bin/echo inside
    # The referee that waits outside is no child of the rank.
    undisturbed PMI_RANK=0 PMI_SIZE=2 unshare cat /proc/thread-self/children
}

@test "nor may it enter one of a tool that the guard cannot follow" {
    printf '%s\n' '#!/usr/bin/env bash' 'echo "inside <${LD_AUDIT-}>"' >enroot
    chmod +x enroot
    guarded_rank ./enroot start image
    failed "cannot follow it into a container of enroot"
    guarded_rank ./enroot list
    succeeded "inside <>"
    guarded ./enroot start image
    succeeded "inside <>"
    guarded_rank ./enroot start --env LD_AUDIT="$guard" image
    succeeded inside
}
