#!/usr/bin/env bats
# Every supported .NET, started with no option. "sdk" is the newest.

load ../helpers/common
load ../helpers/runtimes
load ../helpers/container
load ../helpers/collect
load ../helpers/calltree
load ../helpers/jit
load ../helpers/dotnet

# has_its_tree RECORDER CPU_MS POINTS [OPTION]...: of the process PID.
has_its_tree() {
    record_pid "$1" "$PID" "$2" --recorder "$1" "${@:4}" && tree_is_right "$1" "$3" &&
        has_no_jit_problems "$1" && left_no_logs "$PID"
}

each_recorder_has_its_tree() {
    need perf
    on_dotnet "$1" Tree.cs 600
    spawn_ready "${HOT[@]}"
    has_its_tree builtin 2500 3 && has_its_tree perf 2500 3 && has_its_tree ptrace 16000 3 --rate 500
}

# Names waits in its Main for a file.
names_a_blocked_thread() {
    on_dotnet "$1" Names.cs
    spawn "${HOT[@]}" >said
    wait_until grep -q first said
    start_recording t --pid "$PID" --thread-time --duration 2
    await_recording && was_saved && fold t || return
    between 90 "$(share t.folded 'Names::Main.*Thread(Native)?::Sleep' Names::Main)" 100
    between 1000000 "$(weight t.folded Names::Main)" 100000000
}

# calls_of FOLDED_FILE: "CALLER>CALLEE PERCENT", of the stacks under Library's Main.
calls_of() {
    awk '/Library::Main/ {
        weight = $NF; total += weight; sub(/ [0-9]+$/, ""); caller = ""; delete seen
        for (i = 2; i <= split($0, frames, ";"); i++) {
            if (!match(frames[i], /::[^(]+/)) continue
            callee = substr(frames[i], RSTART + 2, RLENGTH - 2)
            # Where the sampler waits for a safe point, and not where the time goes.
            if (callee ~ /PollGC|WithWriteBarrier/) continue
            if (!seen[caller, callee]++) sum[caller ">" callee] += weight
            caller = callee
        }
    } END { for (call in sum) print call, 100 * sum[call] / total }' "$1" | sort
}

# Both watch at once, since the load of the machine shifts the shares. The runtime's sampler stops a
# thread only at a safe point, and counts its waits too.
agrees_with_its_sampler() {
    local target call theirs ours count=0
    need_python
    on_dotnet "$1" Library.cs 600
    spawn_ready "${HOT[@]}"
    target=$PID
    start_recording t --pid "$target"
    spawn dotnetrec --pid "$target" --events default,Microsoft-DotNETCore-SampleProfiler:0:5 >own.nettrace
    wait_for_cpu "$target" 6000
    kill -INT "$PID" && wait "$PID" && stop_recording && fold t || return
    "$PYTHON" "$ROOT/tests/oracles/sampled.py" own.nettrace >own.folded
    calls_of t.folded >our.calls
    while read -r call theirs; do
        ours=$(awk -v call="$call" '$1 == call { print $2 }' our.calls)
        echo "$call: $theirs% for the sampler, ${ours:-0}% for us"
        between $((theirs - 10)) "$ours" $((theirs + 10)) || return
        count=$((count + 1))
    done < <(calls_of own.folded | awk '$2 >= 15 { printf "%s %.0f\n", $1, $2 }')
    between 4 "$count" 1000
}

# outlives_its_process VERSION SIGNAL
outlives_its_process() {
    on_dotnet "$1" Tree.cs 600
    spawn_ready "${HOT[@]}"
    start_recording "$2" --pid "$PID"
    wait_for_cpu "$PID" 1500
    kill "-$2" "$PID"
    await_recording && was_saved && tree_is_right "$2" 5
}

keeps_its_names() { outlives_its_process "$1" TERM && outlives_its_process "$1" KILL; }

# in_a_default_container VERSION UID
in_a_default_container() {
    need_containers
    on_dotnet "$1" Tree.cs 600
    record_in_default_container t "$2" 8000 "${HOT[@]}" && tree_is_right t 6
}

# The program is published with the SDK's runtime, and renamed.
is_recognised_as() {
    publish_tree "$1"
    spawn_ready "${HOT[@]}"
    has_its_tree builtin 2500 3
}

@test "3.1: each recorder has the call tree" { each_recorder_has_its_tree 3.1; }
@test "6: each recorder has the call tree" { each_recorder_has_its_tree 6; }
@test "8: each recorder has the call tree" { each_recorder_has_its_tree 8; }
@test "10.0.0: each recorder has the call tree" { each_recorder_has_its_tree 10.0.0; }
@test "newest: each recorder has the call tree" { each_recorder_has_its_tree sdk; }

@test "8, which keeps a removed jitdump open, is woken again by the next recording" {
    on_dotnet 8 Tree.cs 600
    warm_up "${HOT[@]}" >said
    record_pid first "$PID" 50
    record_pid second "$PID" 50
    contains "$COLLECT_SAID" "woke dotnet (pid $PID)"
    left_no_logs "$PID"
}

@test "3.1: thread time names a blocked thread" { names_a_blocked_thread 3.1; }
@test "6: thread time names a blocked thread" { names_a_blocked_thread 6; }
@test "8: thread time names a blocked thread" { names_a_blocked_thread 8; }
@test "10.0.0: thread time names a blocked thread" { names_a_blocked_thread 10.0.0; }

@test "3.1: events spell names as its perf map does" { spells_as_its_map 3.1; }
@test "6: events spell names as its perf map does" { spells_as_its_map 6; }
@test "8: events spell names as its perf map does" { spells_as_its_map 8; }

@test "3.1: names outlive the process" { keeps_its_names 3.1; }
@test "6: names outlive the process" { keeps_its_names 6; }
@test "8: names outlive the process" { keeps_its_names 8; }

@test "3.1: no wrong name under unloading" { names_nothing_wrongly 3.1 20000; }
@test "6: no wrong name in 100,000 under unloading" { names_nothing_wrongly 6 100000; }
@test "8: no wrong name under unloading" { names_nothing_wrongly 8 20000; }
@test "newest: no wrong name in 100,000 under unloading" { names_nothing_wrongly sdk 100000; }

@test "3.1 runs on after 20 recordings while it unloads assemblies" { survives_unloading 3.1 20; }
@test "so does 6" { survives_unloading 6 20; }
@test "so does 8" { survives_unloading 8 20; }
@test "so does the newest" { survives_unloading sdk 20; }

@test "6: hot calls agree with the runtime's own sampler" { agrees_with_its_sampler 6; }
@test "newest: hot calls agree with the runtime's own sampler" { agrees_with_its_sampler sdk; }

@test "6: in a default container, as root" { in_a_default_container 6 0; }
@test "6: in a default container, as uid 1000" { in_a_default_container 6 1000; }

@test "a self-contained program is recognised" { is_recognised_as self-contained; }
@test "a single-file program is recognised" { is_recognised_as single-file; }

@test "10.0.0 runs on after 20 recordings of a program that makes stubs" { survives_recordings 20; }
