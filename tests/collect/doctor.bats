#!/usr/bin/env bats
# collect doctor on this machine. What it says of containers is in refusals.bats.

load ../helpers/common

runtime_status() {
    collect doctor --json --pid "$1" | jq -r '.checks[] | select(.name == "runtime").status'
}

@test "a Node needs no setting, whether it logs or not" {
    need node jq
    spawn node "$ROOT/tests/workloads/hot.js" 100
    wait_for_cpu "$PID" 100
    run collect doctor --pid "$PID"
    contains "$output" 'read from its memory'
    lacks "$output" --perf-basic-prof
    kill "$PID"
    spawn node --perf-prof --interpreted-frames-native-stack "$ROOT/tests/workloads/hot.js" 100
    wait_until test -s "jit-$PID.dump"
    [ "$(runtime_status "$PID")" = ok ]
}

@test "a JVM is judged without being woken" {
    need java jq
    spawn java -XX:+PreserveFramePointer "$ROOT/tests/workloads/Hot.java" 100
    wait_for_cpu "$PID" 500
    [ "$(runtime_status "$PID")" = ok ]
    [ ! -e "/tmp/.java_pid$PID" ]
    [ ! -e "/tmp/perf-$PID.map" ]
}

@test "a path with quotes stays valid JSON" {
    need jq
    local perf=$PWD/'a "b" \c é'
    printf '#!/bin/sh\necho perf version 6.1\n' >"$perf"
    chmod +x "$perf"
    [ "$(PERF=$perf collect doctor --json | jq -r '.checks[] | select(.name == "perf").detail')" = "$perf" ]
}

@test "on a terminal the report is wrapped to its width" {
    need script
    PERF=/no/perf script -qc 'stty cols 60; collect doctor' /dev/null </dev/null | tr -d '\r' >screen
    grep -q '^perf  *NO' screen
    between 40 "$(grep -v 'collect start' screen | wc -L)" 60
}

@test "a dead pid exits 1, and misuse 2" {
    spawn true
    wait "$PID"
    run -1 collect doctor --pid "$PID"
    contains "$output" "$PID"
    run -2 collect doctor --pid web
    run -2 collect doctor --pid
    run -2 collect doctor --frobnicate
    run -1 bash -c 'collect doctor >/dev/full'
}
