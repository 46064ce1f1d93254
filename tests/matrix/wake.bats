#!/usr/bin/env bats
# Waking does no harm to older runtimes either.

load ../helpers/common
load ../helpers/runtimes
load ../helpers/collect
load ../helpers/jit
load ../helpers/dotnet

# on_jdk VERSION [OPTION]...: starts Hot there, with its output in ./said.
on_jdk() {
    local tools=$TEST_CACHE/jdk$1/bin
    [ -x "$tools/java" ] || lacking "JDK $1 is not installed"
    [ -e Hot.class ] || "$tools/javac" -d . "$ROOT/tests/workloads/Hot.java"
    warm_up "$tools/java" "${@:2}" -cp . Hot 120 >said
}

# A SIGQUIT would have printed its threads, or started its attach listener.
is_never_asked() {
    run -1 jitwake "$PID"
    contains "$output" 'before Java 17'
    record_pid t "$PID" 300 --force
    lacks "$COLLECT_SAID" woke
    wait_for_cpu "$PID" 50
    [ ! -s said ]
    [ ! -e "/tmp/.java_pid$PID" ]
    left_no_logs "$PID"
}

@test "JDK 8, which has no perf map, is never signalled, with or without its counters" {
    on_jdk 8
    is_never_asked
    kill "$PID"
    on_jdk 8 -XX:-UsePerfData
    is_never_asked
}

@test "nor is JDK 11" {
    on_jdk 11
    is_never_asked
    kill "$PID"
    on_jdk 11 -XX:-UsePerfData
    is_never_asked
}

@test "a woken .NET 8 is left with none of its three files" {
    on_dotnet 8 Hot.cs 120
    warm_up "${HOT[@]}"
    start_recording t --pid "$PID"
    wait_until test -e "/tmp/perfinfo-$PID.map"
    wait_for_cpu "$PID" 300
    stop_recording
    jit_is_named t
    left_no_logs "$PID"
}

@test ".NET 10.0.0 is given no perf map, at its launch or later" {
    on_dotnet 10.0.0 Hot.cs 120
    warm_up perflaunch "${HOT[@]}" 2>said
    contains "$(<said)" 'stays off'
    run -1 jitwake "$PID"
    contains "$output" 'not known to be harmless'
    run ! is_logging "$PID"
    left_no_logs "$PID"
}
