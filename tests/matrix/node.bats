#!/usr/bin/env bats
# V8's reader on each line of Node.
# shellcheck disable=SC2016 # for awk and jq

load ../helpers/common
load ../helpers/collect
load ../helpers/container
load ../helpers/jit
load ../helpers/calltree
load ../helpers/node

TYPESCRIPT=/usr/share/nodejs/typescript

# on_each_node COMMAND...: each has a folder of its own, and its Node ends before the next begins.
on_each_node() {
    local version
    for version in ${NODES-18 20 22 24 25 26}; do
        echo "Node $version"
        use_node "$version"
        cd "$(mktemp -d "$BATS_TEST_TMPDIR/node$version.XXXX")" || return
        "$@"
        common_teardown
    done
}

# every_frame_named: the percentage of t's samples. The interpreter's own name stands for a lost one.
every_frame_named() {
    fold t
    awk '{ all += $NF } !/;\[[^;]*\](;| [0-9]+$)|InterpreterEntryTrampoline;/ { named += $NF }
        END { printf "%.1f\n", 100 * named / all }' t.folded
}

spawn_compiler() {
    [ -d "$TYPESCRIPT" ] || lacking 'TypeScript is not installed'
    spawn_ready "$NODE" "${@:2}" "$ROOT/tests/workloads/compile.js" "$TYPESCRIPT" "$1"
}

spawn_server() { spawn_ready "$NODE" "${@:2}" "$ROOT/tests/workloads/server.js" "$1"; }

# check_named compiler|server PERCENT
check_named() {
    "spawn_$1" 600
    record_pid t "$PID" 4000 --no-children
    every_frame_named | tee percent
    between "$2" "$(<percent)" 100
}

# call_shares: from a stack a line, "WEIGHT FRAME...", the percentage that holds each call, and that
# ends in each function.
call_shares() {
    awk 'NF > 1 { total += $1; sum["self:" $NF] += $1; delete seen
            for (i = 3; i <= NF; i++) if (!seen[call = $(i - 1) ">" $i]++) sum[call] += $1 }
        END { for (call in sum) print call, 100 * sum[call] / total }' | LC_ALL=C sort
}

# check_agreement compiler|server ROOT [NODE_OPTION]...: below the function ROOT, by FILE:LINE.
check_agreement() {
    "spawn_$1" 12 --cpu-prof --cpu-prof-name=t.cpuprofile "${@:3}"
    start_recording t --pid "$PID" --no-children
    TIMEOUT=600 await_recording
    was_saved
    jq -r '(reduce .nodes[] as $node ({}; reduce $node.children[]? as $child (.; .["\($child)"] = $node.id)))
            as $parents | INDEX(.nodes[]; .id) as $nodes | .nodes[] | select(.hitCount > 0)
        | [.hitCount] + ([.id | recurse($parents["\(.)"] // empty) | $nodes["\(.)"].callFrame
            | select(.url != "") | "\(.url | sub(".*[/:]"; "")):\(.lineNumber + 1)"] | reverse) | join(" ")' \
        t.cpuprofile | grep -E "$2" | call_shares >theirs
    fold t
    # V8 gives no stack for a collection.
    awk -F ';' '!/Heap::CollectGarbage/ { count = split($NF, words, " "); stack = words[count]
            sub(/ [0-9]+$/, "")
            for (i = 2; i <= NF; i++)
                if ($i ~ /^(JS|Eval|Script):/ && match($i, /[^\/: ]+:[0-9]+:[0-9]+$/)) {
                    frame = substr($i, RSTART); sub(/:[0-9]+$/, "", frame); stack = stack " " frame }
            print stack }' t.folded | grep -E "$2" | call_shares >ours
    shares_agree 3 10 10
}

@test "a known tree and its split" { on_each_node check_split 3000; }
@test "the same, interpreted" { on_each_node check_tier 3000 interpreted; }
@test "the same, in baseline code" { on_each_node check_tier 3000 baseline; }
@test "the same, in Maglev's code" { NODES='24 25 26' on_each_node check_tier 3000 maglev; }
@test "the same, in a worker, through perf" {
    TREE_ARGUMENT=worker RECORD_WITH='--recorder perf' on_each_node check_split 3000
}
@test "names are those of V8's log" { on_each_node check_names; }
@test "thread time" { on_each_node check_waits --thread-time; }
@test "waits, by BPF or context switches" { on_each_node check_waits --off-cpu; }
@test "waits, by ptrace" { on_each_node check_waits --thread-time --recorder ptrace; }
@test "in a default container, as root" { check_container 0 6000; }
@test "an HTTP server has every frame named" { on_each_node check_named server 98; }
@test "TypeScript's compiler has, in most samples" { on_each_node check_named compiler 85; }
@test "no name is wrong in 100,000, under collection and reuse" { on_each_node check_churn 17000; }
@test "nor in a recording's first moments, which are read late" {
    for _ in {1..30}; do NODES=24 on_each_node check_churn 100; done
}
@test "nor when they are read only after the recording" { on_each_node check_late_start 25; }
@test "nor when each collection moves code" { NODES='20 24' on_each_node check_churn 5000 --compact-on-every-full-gc; }
@test "the server's hot calls have the shares that --cpu-prof gives them" {
    # V8's profiler charges the loop of an inlined `score` to its caller.
    NODES=22 on_each_node check_agreement server 'server\.js' --no-turbo-inlining
}
@test "so have the compiler's" { NODES=22 on_each_node check_agreement compiler 'compile\.js:6 '; }
