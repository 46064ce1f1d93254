#!/usr/bin/env bats
# --locks: more kinds of lock, and more places.

load ../helpers/common
load ../helpers/runtimes
load ../helpers/collect
load ../helpers/calltree
load ../helpers/container
load ../helpers/jvm
load ../helpers/locks

setup() {
    common_setup
    need_root
}

@test "a convoy on a rwlock names both sides, in a flight recorder" {
    spawn_ready "$(workload convoy.c)" rwlock
    record_convoy --keep 1m
    has_convoy want_briefly hold_long
}

@test "a convoy on a Java monitor names both sides" {
    java_command Convoy
    spawn_ready "${JAVA[@]}"
    record_convoy
    has_convoy wantBriefly holdLong
}

@test "a convoy on Python's interpreter lock names both sides" {
    need_python
    spawn_ready "$PYTHON" "$ROOT/tests/workloads/convoy.py"
    record_convoy
    has_convoy py::want_briefly py::hold_long
}

@test "a convoy on a .NET monitor names both sides, in methods that are compiled meanwhile" {
    need_dotnet
    spawn_ready "$DOTNET" "$(dotnet_workload Convoy)"
    record_convoy
    has_convoy 'WantBriefly[^;]*;[^;]*UseLock' 'HoldLong[^;]*;[^;]*UseLock'
}

@test "a convoy on a ReentrantLock names both sides" {
    java_command Convoy
    spawn_ready "${JAVA[@]}" reentrant
    record_convoy
    has_convoy wantBriefly holdLong
}

@test "a convoy on a threading.Lock names both sides" {
    need_python
    spawn_ready "$PYTHON" "$ROOT/tests/workloads/convoy.py" lock
    record_convoy
    has_convoy py::want_briefly py::hold_long
}

@test "waits that a full ring had no room for are counted" {
    spawn_ready "$(workload convoy.c -DTHREADS=200)"
    start_recording t --pid "$PID" --locks
    local recorder
    recorder=$(stage_pid offcpurec)
    kill -STOP "$recorder"
    kill -USR1 "$PID"
    wait_until grep -q '^waited' said
    kill -CONT "$recorder"
    stop_recording
    between 1 "$(verdict t .lost)" 1000000
}

@test "a container's convoy is seen from the host, inside a budget" {
    need_containers
    container_start --root host --file "$(workload convoy.c):/convoy" -- /convoy
    wait_until grep -q '^ready' "$CONTAINER_LOG"
    ln -s "$CONTAINER_LOG" said
    start_recording t --container "$CONTAINER" --locks --max-memory 80M
    PID=$CONTAINER_PID finish_convoy
    has_convoy want_briefly hold_long
    lacks "$(verdict t '.problems[].code')" budget
}

@test "inside a container with ptrace alone the waiters come alone, and with no route it says why" {
    need_containers
    container_start --root host --seccomp default --file "$(workload convoy.c):/convoy" -- /convoy
    wait_until grep -q '^ready' "$CONTAINER_LOG"
    container_spawn collect start t --pid 1 --locks --duration 3 2>err
    wait_until grep -q '^recording' err
    kill -USR1 "$CONTAINER_PID"
    wait "$PID"
    contains "$(<err)" 'without their holders'
    cp "$CONTAINER_OUT/t.trace.zip" .
    fold t
    between 80 "$(share t.folded 'want_briefly;.*pthread_mutex_lock')" 100
    run -1 container_exec --uid 1000 collect start u --pid 1 --locks --duration 1
    contains "$output" 'fix: '
}
