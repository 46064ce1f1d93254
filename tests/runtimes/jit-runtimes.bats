#!/usr/bin/env bats
# Real runtimes, attached and launched, through `collect start`.

load ../helpers/common
load ../helpers/runtimes
load ../helpers/collect
load ../helpers/jit

dotnet_is_good() {
    fold "$1"
    between 70 "$(share "$1.folded" HotA 'Hot[AB]')" 80
    between 95 "$(verdict "$1" .named_percent)" 100
}

# launch_for CPU_MS COMMAND...: records it, and ends it with TERM. Sets LAUNCHED to its pid.
launch_for() {
    start_recording t -- "${@:2}"
    LAUNCHED=$(wait_until pgrep -s "$COLLECT_PID" -x 'dotnet|java|node|python3')
    wait_until has_used_ms "$LAUNCHED" "$1"
    kill -TERM "$COLLECT_PID"
    await_recording
    was_saved
    fold t
    has_no_jit_problems t
    left_no_logs "$LAUNCHED"
}

@test ".NET attached with no options is named, in stock perf too, and left as it was" {
    hot_dotnet
    warm_up "${HOT[@]}"
    record_pid t "$PID" 1200
    contains "$COLLECT_SAID" "woke dotnet (pid $PID)"
    dotnet_is_good t
    has_no_jit_problems t
    left_no_logs "$PID"
    run ! is_logging "$PID"
    unzip -q t.trace.zip
    cd t.trace
    run -0 perf --buildid-dir symbols report -i perf.data --stdio --no-children -g none -s sym
    contains "$(grep -m1 '%' <<<"$output")" 'Hot::HotA(int64)'
}

@test ".NET's ReadyToRun framework code is named" {
    hot_dotnet
    DOTNET_TieredCompilation=0 warm_up "${HOT[@]}" bcl
    record_pid t "$PID" 600
    fold t
    between 20 "$(share t.folded 'Hot::Bcl.*System.Number::')" 100
    between 0 "$(share t.folded 'doublemapper\] ')" 2
    jit_is_named t
}

@test "on JitHeavy at most 0.1% of generated methods are misnamed" {
    hot_dotnet JitHeavy
    warm_up "${HOT[@]}"
    record_pid t "$PID" 12000
    fold t
    between 500 "$(weight t.folded 'gen_[0-3]_')" 1000000
    local thread right=0
    for thread in 0 1 2 3; do
        right=$((right + $(weight t.folded "^w$thread;.*gen_${thread}_")))
    done
    between 99.9 "$(awk "BEGIN { print 100 * $right / $(weight t.folded gen_) }")" 100
    jit_is_named t
}

@test "a jitdump that stops by itself gives no wrong name in a user's own pipe" {
    need perf
    hot_dotnet JitHeavy
    warm_up "${HOT[@]}"
    local target=$PID
    jitwake "$target"
    spawn bash -c "perf record -q -g -k mono -F 1000 -p $target -o - | idinject | jitmapmerge |
        stackfmt --format folded >t.folded"
    wait_for_cpu "$target" 4000
    kill "$target"
    wait "$PID"
    none_misnamed t.folded
}

@test "a user's own jitdump is repaired each time that it stops" {
    hot_dotnet JitHeavy
    DOTNET_PerfMapEnabled=2 warm_up "${HOT[@]}"
    record_pid t "$PID" 4000
    fold t
    none_misnamed t.folded
    between 30 "$(share t.folded gen_)" 100
}

@test "merge tells a runtime's missing setting, and lists its code once" {
    need perf
    hot_dotnet JitHeavy
    warm_up "${HOT[@]}"
    perf record -q -N -g -k mono -p "$PID" -o perf.data -- sleep 1
    run -0 collect merge perf.data
    contains "$output" 'fix: '
    contains "$output" DOTNET_PerfMapEnabled=1
    [ "$(grep -c doublemapper <<<"$output")" = 1 ]
    lacks "$output" 'it is not there'
}

@test "Java under --stacks fp is woken and named, and told about its frame pointers" {
    hot_java
    warm_up "${HOT[@]}" >said
    record_pid t "$PID" 1200 --stacks fp
    is_good t 5
    run -0 jit_problems t
    [ "${#lines[@]}" = 1 ]
    contains "$output" -XX:+PreserveFramePointer
    left_no_logs "$PID"
    [ ! -s said ]
}

@test "launched .NET shows its functions" {
    hot_dotnet
    launch_for 700 "${HOT[@]}"
    between 20 "$(share t.folded 'Hot::Main.*Hot::HotA')" 100
    between 5 "$(share t.folded 'Hot::Main.*Hot::HotB')" 100
}

@test "launched Java shows its functions under their callers" {
    # A caller has a name only once it is compiled.
    hot_java -XX:Tier3InvocationThreshold=10 -XX:Tier0InvokeNotifyFreqLog=2
    launch_for 1200 "${HOT[@]}"
    between 10 "$(share t.folded 'Hot.outer.*hot_a')" 100
    between 3 "$(share t.folded 'Hot.outer.*hot_b')" 100
}

@test "launched Node shows its functions, keeps the user's options, and leaves no file" {
    need node
    NODE_OPTIONS=--title=node launch_for 800 node --no-turbo-inlining "$ROOT/tests/workloads/hot.js" 120
    between 20 "$(share t.folded 'main.*hot_a')" 100
    between 5 "$(share t.folded 'main.*hot_b')" 100
    [ -z "$(find . -name 'isolate-*')" ]
    NODE_OPTIONS=--title=mine run -0 perflaunch node -p process.title
    rm -f isolate-*
    [ "$output" = mine ]
}

@test "launched Python shows its functions" {
    need_python
    launch_for 600 "$PYTHON" "$ROOT/tests/workloads/hot.py" 120
    between 20 "$(share t.folded 'py::main.*py::hot_a')" 100
    between 5 "$(share t.folded 'py::main.*py::hot_b')" 100
}

@test "short-lived launched processes leave no logs" {
    need_python
    # shellcheck disable=SC2016 # for the inner shell
    collect start t -- sh -c 'for i in 1 2 3; do "$0" "$1" 0.1 & echo $!; wait; done' \
        "$PYTHON" "$ROOT/tests/workloads/hot.py" >pids
    fold t
    between 10 "$(share t.folded py::hot_a)" 100
    while read -r pid; do left_no_logs "$pid"; done <pids
}

@test "a launched process that ended unseen leaves no log, unless that was its user's" {
    need_python
    local own stages
    for own in '' 1; do
        rm -f go pid && mkfifo go
        # shellcheck disable=SC2016 # for the inner shell
        PYTHONPERFSUPPORT=$own start_recording t --force -- sh -c 'read -r _ <go; "$@" & wait; echo $! >pid' \
            sh "$PYTHON" "$ROOT/tests/workloads/hot.py" 0.2
        stages=("$(stage_pid jitwake)" "$(stage_pid jitmapmerge)")
        kill -STOP "${stages[@]}"
        echo >go
        wait_until test -s pid
        kill -CONT "${stages[@]}"
        await_recording
        was_saved
        if [ -n "$own" ]; then rm "/tmp/perf-$(<pid).map"; else left_no_logs "$(<pid)"; fi
    done
}

@test "a jitdump's end is read from the buffer of a Python that never flushes it" {
    need_python
    PYTHON_PERF_JIT_SUPPORT=1 WARM_MS=200 warm_up "$PYTHON" "$ROOT/tests/workloads/hot.py" 120
    record_pid t "$PID" 400
    fold t
    between 50 "$(share t.folded py::hot_a)" 100
    [ -s "/tmp/jit-$PID.dump" ]
}

@test "each runtime that can be neither woken nor read gets the exact setting to add" {
    need node
    need_python
    hot_dotnet
    local pids=()
    spawn node "$ROOT/tests/workloads/hot.js" 120 && pids+=("$PID")
    spawn "$PYTHON" "$ROOT/tests/workloads/hot.py" 120 && pids+=("$PID")
    DOTNET_EnableDiagnostics=0 WARM_MS=200 warm_up "${HOT[@]}"
    start_recording t --pid "${pids[0]},${pids[1]},$PID" --recorder perf
    wait_for_cpu "$PID" 300
    stop_recording
    run -0 jit_problems t
    [ "${#lines[@]}" = 2 ]
    lacks "$output" JavaScript
    contains "$output" PYTHONPERFSUPPORT=1
    contains "$output" DOTNET_EnableDiagnostics=0
}

@test "--no-wake leaves a runtime alone, and the verdict says what that cost" {
    hot_dotnet
    WARM_MS=200 warm_up "${HOT[@]}"
    start_recording t --pid "$PID" --no-wake
    wait_for_cpu "$PID" 200
    left_no_logs "$PID"
    stop_recording
    contains "$(jit_problems t)" --wake
}

@test "a runtime that starts during the recording is woken" {
    hot_dotnet
    mkfifo go
    # shellcheck disable=SC2016 # for the inner shell
    spawn sh -c 'read -r _ <go; "$@" & echo $! >child; wait' sh "${HOT[@]}"
    start_recording t --pid "$PID"
    echo >go
    wait_until test -s child
    SPAWNED+=("$(<child)")
    wait_until is_logging "$(<child)"
    wait_for_cpu "$(<child)" 2500 # its start, in stripped code, is under 5% of that
    stop_recording
    dotnet_is_good t
    left_no_logs "$(<child)"
}

@test "workers that forked before the recording have their parent's names" {
    spawn "$(workload tinyjit.c)" parents_code fork
    local child
    child=$(wait_until pgrep -P "$PID")
    record_pid t "$child" 200
    fold t
    between 90 "$(share t.folded parents_code)" 100
}
