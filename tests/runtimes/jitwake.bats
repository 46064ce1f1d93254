#!/usr/bin/env bats
# Waking does no harm: what is switched on goes off again, and nothing else is touched.

load ../helpers/common
load ../helpers/runtimes
load ../helpers/collect
load ../helpers/jit

export WARM_MS=250

is_stopped() { grep -q '^State:.T' "/proc/$1/status"; }
has_jit_symbol() { jitmapmerge --list "$1" 2>/dev/null | grep -q "$2"; }

# took_under MS COMMAND...: whatever its status.
took_under() {
    local start=${EPOCHREALTIME/[.,]/}
    run "${@:2}"
    between 0 $(((${EPOCHREALTIME/[.,]/} - start) / 1000)) "$1"
}

@test "jitwake switches .NET on once, a recording leaves that on, and --off ends it" {
    hot_dotnet
    warm_up "${HOT[@]}"
    run -0 jitwake --check "$PID"
    contains "$output" 'will be woken'
    left_no_logs "$PID"
    jitwake "$PID"
    jitwake "$PID"
    [ "$(grep -c 'Hot::Main.*\[[^O]*\]$' "/tmp/perf-$PID.map")" = 1 ]
    record_pid t "$PID" 100
    is_logging "$PID"
    jitwake --off "$PID"
    left_no_logs "$PID"
    run ! is_logging "$PID"
}

@test "a log that the user switched on is never enabled again, switched off or removed" {
    hot_dotnet
    DOTNET_PerfMapEnabled=1 DOTNET_PerfMapStubGranularity=2 warm_up "${HOT[@]}"
    cp "/tmp/jit-$PID.dump" before
    record_pid t "$PID" 200
    jitwake "$PID"
    jitwake --off "$PID"
    is_logging "$PID"
    cmp -n "$(stat -c %s before)" before "/tmp/jit-$PID.dump"
    [ -z "$(sort "/tmp/perf-$PID.map" | uniq -d)" ]
    lacks "$COLLECT_SAID" woke
    has_no_jit_problems t
}

@test "a jitdump that stopped at start-up is repaired, and stays the user's" {
    hot_dotnet
    DOTNET_PerfMapEnabled=1 DOTNET_TieredCompilation=0 warm_up "${HOT[@]}" bcl
    record_pid t "$PID" 400
    between 95 "$(verdict t .named_percent)" 100
    has_jit_symbol "/tmp/jit-$PID.dump" System.Number
    [ -s "/tmp/perf-$PID.map" ]
}

@test "of two recordings, the last one to end switches the log off" {
    hot_dotnet JitHeavy
    warm_up "${HOT[@]}"
    start_recording first --pid "$PID"
    local first=$COLLECT_PID first_log=$COLLECT_LOG
    start_recording second --pid "$PID"
    wait_for_cpu "$PID" 200
    COLLECT_PID=$first COLLECT_LOG=$first_log stop_recording
    is_logging "$PID"
    wait_for_cpu "$PID" 600
    stop_recording
    left_no_logs "$PID"
    run ! is_logging "$PID"
    jit_is_named second
}

@test "a killed driver leaves no log on, and finish still has the names" {
    hot_dotnet
    warm_up "${HOT[@]}"
    start_recording t --pid "$PID"
    wait_for_cpu "$PID" 1200
    kill -KILL -- "-$COLLECT_PID"
    wait_until has_no_logs "$PID"
    run ! is_logging "$PID"
    wait_until has_no_members "$COLLECT_PID"
    collect finish t
    between 95 "$(verdict t .named_percent)" 100
}

@test "finish clears up after a jitwake that was killed with its driver" {
    hot_dotnet
    warm_up "${HOT[@]}"
    start_recording t --pid "$PID"
    wait_for_cpu "$PID" 700
    kill -STOP -- "-$COLLECT_PID"
    kill -KILL -- "$(pgrep -P "$COLLECT_PID" -x jitwake)" "-$COLLECT_PID"
    wait_until has_no_members "$COLLECT_PID"
    is_logging "$PID"
    collect finish t
    left_no_logs "$PID"
    run ! is_logging "$PID"
}

@test "a JVM's own earlier map is put back unchanged" {
    hot_java
    warm_up "${HOT[@]}"
    echo '1000 10 the users own' | tee before >"/tmp/perf-$PID.map"
    jitwake "$PID"
    has_jit_symbol "/tmp/perf-$PID.map" Interpreter
    jitwake --off "$PID"
    cmp before "/tmp/perf-$PID.map"
    [ "$(logs_of "$PID")" = "/tmp/perf-$PID.map" ]
}

@test "a JVM with attaching off, or with no signal handler, is never signalled" {
    hot_java -XX:+DisableAttachMechanism -XX:-UsePerfData
    warm_up "${HOT[@]}" >said
    run -1 jitwake "$PID"
    contains "$output" -XX:+DisableAttachMechanism
    local first=$PID
    # It has its listener from the start.
    hot_java -Xrs
    warm_up "${HOT[@]}" >>said
    rm "/tmp/.java_pid$PID"
    run -1 jitwake "$PID"
    wait_for_cpu "$PID" 50
    wait_for_cpu "$first" 50
    [ ! -s said ]
    left_no_logs "$PID"
}

@test "a process that is only called java is not signalled" {
    cp "$(command -v sleep)" java
    spawn ./java 120
    wait_until grep -qx java "/proc/$PID/comm"
    run -1 jitwake "$PID"
    contains "$output" 'neither .NET nor Java'
    run ! is_gone "$PID"
}

@test "a stopped runtime is asked nothing, and is woken when it goes on" {
    hot_java
    warm_up "${HOT[@]}" >said
    kill -STOP "$PID"
    wait_until is_stopped "$PID"
    took_under 2000 jitwake "$PID"
    contains "$output" 'it is stopped'
    left_no_logs "$PID"
    start_recording t --pid "$PID" --wake
    kill -CONT "$PID"
    wait_until test -s "/tmp/perf-$PID.map"
    wait_for_cpu "$PID" 300
    stop_recording
    between 90 "$(verdict t .named_percent)" 100
    [ ! -s said ]
}

@test "runtimes that do not answer cost at most 2 s together, and keep no file of ours" {
    local pids=() program
    program=$(workload mutedotnet.c)
    for _ in 1 2 3; do
        spawn "$program" && pids+=("$PID")
        wait_until compgen -G "/tmp/dotnet-diagnostic-$PID-*" >/dev/null
    done
    took_under 2000 jitwake "${pids[@]}"
    [ "$status" = 1 ]
    [ "$(grep -c 'did not answer' <<<"$output")" = 3 ]
    left_no_logs "$PID"
    record_pid t "$PID" 100
    contains "$COLLECT_SAID" 'not answered'
    left_no_logs "$PID"
}

@test "--no-children leaves a child's runtime alone" {
    hot_dotnet
    # shellcheck disable=SC2016 # for the inner shell
    spawn sh -c '"$@" & echo $! >child; wait' sh "${HOT[@]}"
    local parent=$PID child
    wait_until test -s child
    child=$(<child)
    SPAWNED+=("$child")
    wait_until has_used_ms "$child" "$WARM_MS"
    start_recording alone --pid "$parent" --no-children
    run ! is_logging "$child"
    spawn jitwake --while $$ --pid "$parent"
    wait_until is_logging "$child"
}

@test "--off clears up after a woken process that has ended" {
    hot_dotnet
    warm_up "${HOT[@]}"
    jitwake "$PID"
    kill -KILL "$PID"
    wait "$PID" || true
    jitwake --off "$PID"
    left_no_logs "$PID"
    run -1 jitwake "$PID"
    contains "$output" 'No such process'
}
