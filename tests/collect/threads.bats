#!/usr/bin/env bats
# Targets whose threads and children come and go.

load ../helpers/common
load ../helpers/collect
load ../helpers/groups

# slow_perf COMMAND: writes ./perf, which runs the command before it records a pid. It first waits
# until the target has a thread that it had not at the start.
slow_perf() {
    need perf
    cat >perf <<EOF
#!/bin/sh
case "\$*" in *" -p $PID"*)
    threads=\$(ls /proc/$PID/task)
    while ! ls /proc/$PID/task | grep -qvxF "\$threads"; do sleep 0.01; done
    $1
esac
exec $(perfpick) "\$@"
EOF
    chmod +x perf
}

@test "a process whose threads come and go is recorded every time" {
    spawn "$(workload relay.c)" 150000
    for _ in 1 2 3 4 5 6; do
        record_pid t "$PID" 300 --force
        fold t
        between 90 "$(share t.folded ';serve')" 100
        [[ ! $(verdict t '.problems[].code') =~ brief-threads|truncated|stage-failed ]]
        left_nothing
    done
}

@test "perf gives way to the builtin recorder if threads change as it attaches, or fails then" {
    spawn "$(workload relay.c)" 50000
    local action
    for action in : 'exit 255'; do
        slow_perf "$action"
        PERF=$PWD/perf record_pid t "$PID" 300 --force
        contains "$COLLECT_SAID" 'using the builtin recorder: threads began or ended'
        [ "$(verdict t .recorder)" = builtin ]
        left_nothing
    done
    PERF=$PWD/perf run -1 collect start u --pid "$PID" --recorder perf
    contains "$output" 'while perf was attaching'
    lacks "$output" saved
}

@test "threads briefer than a period are named in the verdict, and a cgroup counts them" {
    own_group
    spawn "${IN_GROUP[@]}" "${WITHOUT_PERFMON[@]}" "$(workload relay.c)" 300
    wait_for_cpu "$PID" 20
    COLLECT_WITH=("${WITHOUT_PERFMON[@]}")
    start_recording t --pid "$PID" --event cpu-clock
    wait_for_cpu "$PID" 1000
    kill -INT -- "-$COLLECT_PID"
    await_recording
    contains "$COLLECT_SAID" 'their work is under-counted'
    lacks "$COLLECT_SAID" 'was idle'
    COLLECT_WITH=()
    local target
    for target in "--cgroup=$GROUP" "--pid=$PID"; do
        start_recording whole --force "$target" --event cpu-clock
        wait_for_cpu "$PID" 600
        stop_recording
        lacks "$COLLECT_SAID" under-counted
        fold whole
        between 400 "$(weight whole.folded ';serve')" 100000
    done
}

@test "a process whose main thread has ended is named" {
    spawn "$(workload relay.c)" 600000000 orphan
    wait_until grep -q '^State:.Z' "/proc/$PID/status"
    record_pid t "$PID" 300
    fold t
    between 90 "$(share t.folded ';serve')" 100
}
