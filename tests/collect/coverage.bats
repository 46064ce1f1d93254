#!/usr/bin/env bats
# The samples against the kernel's accounts: all of a target's work is in the profile, or the
# verdict says where the rest went.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034 # inner shells; the helpers read these

load ../helpers/common
load ../helpers/collect
load ../helpers/groups
load ../helpers/coverage

@test "--pid covers the children that were there first, with builtin and perf" {
    need perf
    spawn_master
    local recorder before
    for recorder in builtin perf; do
        start_recording t --force --pid "$PID" --recorder "$recorder" --event cpu-clock
        before=$(cpu_ms "$WORKER")
        wait_for_cpu "$WORKER" 400
        stop_recording
        fold t
        between 90 "$(share t.folded '^worker;.*hot_[ab]')" 100
        between 0.38 "$(verdict t .cpu_seconds)" "$(($(cpu_ms "$WORKER") - before + 100))e-3"
        is_covered
        [[ $COLLECT_SAID =~ saved[^$'\n']*[0-9]%\ covered($'\n'|$) ]]
    done
}

@test "--pid takes the words of an unquoted list" {
    spawn_master
    collect start --pid "$PID" "$WORKER" t --no-children --duration 0.2
    [ "$(verdict t .target)" = "pid $(printf '%s\n' "$PID" "$WORKER" | sort -n | paste -sd ,)" ]
}

@test "a master without its children is idle, by the kernel's accounts" {
    spawn_master
    run -1 collect start t --pid "$PID" --no-children --duration 0.3
    contains "$output" 'the target was idle, with 0.000 s'
}

@test "a launched command's time is all accounted for, however short" {
    local seconds
    for seconds in 0.01 0.3; do
        collect start t --force --event cpu-clock -- sh -c "$(workload hot.c) $seconds; true"
        lacks "$(codes)" coverage
    done
    between 0.28 "$(verdict t .cpu_seconds)" 0.4
    is_covered
}

@test "starved: a recorder that gets no CPU" {
    spawn_master
    start_recording t --pid "$PID" --event cpu-clock --buffer-size 64k
    kill -STOP "$(stage_pid perfrec)"
    wait_for_cpu "$WORKER" 500
    kill -CONT "$(stage_pid perfrec)"
    stop_recording
    contains "$(cause coverage)" 'samples that were lost'
}

@test "starved: a target that works in the kernel, which is not sampled" {
    spawn dd if=/dev/urandom of=/dev/null bs=256
    record_pid t "$PID" 400 --event cpu-clock:u
    contains "$(cause coverage)" 'in the kernel, which was not sampled'
}
