#!/usr/bin/env bats
# collect start --memory, with other allocators, in containers, and beside heaptrack.

load ../helpers/common
load ../helpers/runtimes
load ../helpers/collect
load ../helpers/container
load ../helpers/memory

teardown() {
    containers_teardown
    common_teardown
}

@test "held blames the two that keep, and allocated the one that frees" {
    need_root
    start_waiting "$(keeper)" split 1000
    record_memory --max-slowdown 100
    split_is_right
    between 99 "$(verdict m .whole_stack_percent)" 100
    near "$(verdict m .memory.held_bytes)" 40960000 15
    [ "$(verdict m '.problems[].code | select(startswith("memory"))')" = '' ]
    contains "$(collect check m.trace.zip)" 'while the resident set grew by'
}

@test "a new that throws is unharmed, with glibc, jemalloc and tcmalloc" {
    need_root
    for name in libc.so.6 libjemalloc.so.2 libtcmalloc_minimal.so.4; do
        library=$(cc -print-file-name="$name")
        [ -e "$library" ] || lacking "$name is not installed"
        start_waiting env LD_PRELOAD="$library" "$(workload thrower.cc -fomit-frame-pointer)" 2>/dev/null
        record_memory
        contains "$(<said)" 'caught 20'
        fold m
        near "$(weight m.folded 'main;keep_by_new')" $((20 * MIB)) 1
        [ "$(weight m.folded drop_by_delete)" = 0 ]
    done
}

@test "a static musl program in a container is recorded from the host" {
    need_containers
    need musl-gcc
    musl-gcc -O2 -static -o keeper "$ROOT/tests/workloads/keeper.c"
    container_start --file keeper:/keeper -- /keeper split 1000
    wait_until grep -q ready "$CONTAINER_LOG"
    start_recording m --memory --max-slowdown 100 --container "$CONTAINER"
    PID=$CONTAINER_PID let_it_work "$CONTAINER_LOG"
    stop_recording INT
    split_is_right
}

@test "a full map is counted" {
    need_root
    start_waiting "$(keeper)" split 50
    target=$PID
    PERFPIPE_NOTES=$PWD/notes spawn memrec --pid "$target" --max-blocks 8 --stacks fp >stream
    wait_until grep -qs allocated stream
    recorder=$PID
    PID=$target let_it_work
    kill -INT "$recorder"
    wait "$recorder"
    cause=$(tracecheck --notes notes --json stream | jq -r '.problems[] | select(.code == "memory-map-full").cause')
    between 100 "${cause%% *}" 550
}

@test "with --keep, held is of the stretch that was kept" {
    need_root
    start_waiting "$(keeper)" corners
    start_recording m --memory --keep 900ms --pid "$PID"
    let_it_work
    stop_recording INT
    fold m
    near "$(weight m.folded keep_in_child)" $((3 * MIB)) 1
    [ "$(weight m.folded keep_in_parent)" = 0 ]
}

@test "where perf events are denied it exits 1 with the cause and the fix" {
    need_containers
    run -1 container_run --root host --seccomp eperm -- "$ROOT/bin/collect" start --memory -d 1 -- sleep 1
    contains "$output" 'cannot record memory: seccomp'
    contains "$output" 'fix: '
}

@test "an interpreter's allocations have its script frames" {
    need_root
    need /usr/bin/python3
    start_waiting /usr/bin/python3 -uc '
import signal
kept = []
def keep_a(): kept.append(bytearray(300_000))
def keep_b(): kept.append(bytearray(100_000))
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
print("ready"); signal.sigwait([signal.SIGUSR1])
for _ in range(30): keep_a(); keep_b()
print("done"); signal.pause()'
    record_memory
    fold m
    near "$(weight m.folded 'py::keep_a')" 9000000 15
    near "$(weight m.folded 'py::keep_b')" 3000000 15
}

@test "a loop of malloc and free is slowed by under 10%" {
    need_root
    start_waiting "$(keeper)" spin 4000
    record_memory
    between 0.5 "$(sed -n 's/^slowed //p' said)" 10
    cat said >&3
}

# top_holders FOLDED_FILE: "FUNCTION BYTES" by size, of the innermost function of each stack that is
# in ./functions. That leaves out what heaptrack alone shows, such as inlined functions.
top_holders() {
    awk 'NR == FNR { known[$0]; next } {
        bytes = $NF; sub(/;? [0-9]+$/, "")
        for (i = split($0, frames, ";"); i > 0; i--) {
            sub(/[ .].*/, "", frames[i])
            if (frames[i] in known) { sum[frames[i]] += bytes; break }
        }
    } END { for (name in sum) print name, sum[name] }' functions "$1" | sort -k 2 -rn
}

@test "the five functions of Python that hold the most are heaptrack's" {
    need_root
    need_python
    need heaptrack heaptrack_print
    # Without its debug information heaptrack, like us, names only the functions of its symbol table.
    objcopy --strip-debug "$PYTHON" python
    nm python | awk '$2 ~ /^[tT]$/ && $3 !~ /[Mm]alloc|[Cc]alloc|[Rr]ealloc/ { sub(/[.].*/, "", $3); print $3 }' >functions
    export PYTHONMALLOC=malloc PYTHONHASHSEED=0 PYTHONHOME=${PYTHON%/bin/*}
    # It never frees the trees, so what is held at its end is what heaptrack calls leaked.
    work='import ast, ctypes, glob, os; trees = [ast.parse(open(path, "rb").read()) for path in sorted(glob.glob(os.path.dirname(os.__file__) + "/*.py"))[:15]]'
    work+='; ctypes.pythonapi.Py_IncRef(ctypes.py_object(trees))'
    heaptrack -o theirs ./python -c "$work" >/dev/null
    heaptrack_print --flamegraph-cost-type leaked -F theirs.folded theirs.*z* >/dev/null
    collect start m --memory --max-slowdown 100 --rate 20000 -- ./python -c "$work"
    fold m
    top_holders theirs.folded >theirs
    top_holders m.folded >ours
    paste <(head -n 8 ours) <(head -n 8 theirs)
    [ "$(head -n 5 ours | cut -d ' ' -f 1 | sort)" = "$(head -n 5 theirs | cut -d ' ' -f 1 | sort)" ]
}
