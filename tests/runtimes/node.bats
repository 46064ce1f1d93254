#!/usr/bin/env bats
# The system's Node, read from outside as it is found. tests/matrix has the other versions.

load ../helpers/common
load ../helpers/collect
load ../helpers/container
load ../helpers/jit
load ../helpers/calltree
load ../helpers/node

@test "a Node with no option is read, and stock perf and PerfView's text have its names" {
    need perf unzip
    check_split 2500
    unzip -q t.trace.zip
    run -0 perf --buildid-dir t.trace/symbols script -i t.trace/perf.data -F ip,sym
    [[ $output =~ 'JS:leaf '[^J]*'JS:a '[^J]*'JS:handle ' ]]
    contains "$(collect view t.trace.zip --format perfview)" 'JS:handle'
}

@test "through perf, an interpreted worker thread keeps its names after a kill" {
    need perf node jq
    WARM_ROUNDS=20 spawn_ready node --no-opt --no-maglev --no-sparkplug "$TREE" worker
    start_recording t --pid "$PID" --recorder perf
    wait_for_cpu "$PID" 1000
    kill -KILL "$PID"
    await_recording
    was_saved
    has_split t 6
}

@test "a function has the name that V8's own log gives it" {
    check_names
}

@test "a wait has its JavaScript callers" {
    check_waits --thread-time
}

@test "in a default container, uid 1000 reads its own Node" {
    check_container 1000 8000
}

@test "no name is wrong while code is deoptimised and collected, and its addresses used again" {
    check_churn 1000
}

@test "nor in samples that are read before any loss has been seen" {
    check_late_start 25
}

@test "a V8 of an unknown version gives native frames, and a problem" {
    need node jq
    WARM_ROUNDS=1 spawn_ready env LD_PRELOAD="$(workload v8minor.c -shared -fPIC)" node "$TREE"
    record_pid t "$PID" 300
    contains "$(verdict t '.problems[] | select(.code == "script-frames").cause')" \
        '.99, and only those of Node 18'
    fold t
    lacks "$(<t.folded)" tree.js
    contains "$(<t.folded)" v8::internal::Execution::Call
}

@test "the function in which the snapshot ends is not repeated by the kernel's chain" {
    need "$NODE"
    spawn_ready "$NODE" --no-turbo-inlining "$ROOT/tests/workloads/ring.js"
    record_pid t "$PID" 500 --recorder builtin
    call_paths t '^JS:(one|two|three) '
    between 10 "$(share t.paths "$(printf 'one;two;three;%.0s' {1..12})")" 100
    [ "$(weight t.paths 'one;one|two;two|three;three')" = 0 ]
}
