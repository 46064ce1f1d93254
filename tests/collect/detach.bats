#!/usr/bin/env bats
# collect start --detach, collect stop and collect status.

load ../helpers/common
load ../helpers/collect
load ../helpers/mainjob

teardown() {
    local pid
    for pid in $(collect status 2>/dev/null | awk -F '\t' '$3 != "-" { print $3 }'); do
        kill -KILL -- "-$pid" || true
    done
    common_teardown
}

# state_of NAME [COLUMN]
state_of() {
    collect status 2>/dev/null | awk -F '\t' -v name="$1" -v column="${2:-2}" '$1 == name { print $column }'
}

is_in_state() { [ "$(state_of "$1")" = "$2" ]; }

@test "--detach returns at the recording line, and stop when the archive is whole" {
    spawn_hot
    run -0 collect start t --pid "$HOT" --detach
    grep -q '^recording' <<<"$output"
    local driver
    driver=$(state_of t 3)
    [ "$(collect status)" = "t"$'\t'"recording"$'\t'"$driver"$'\t'"$PWD/t.trace.zip" ]
    wait_for_cpu "$HOT" 300
    run -0 --separate-stderr sh -c 'cd / && collect stop'
    grep -q '^saved' <<<"$stderr"
    unzip -tq t.trace.zip
    has_no_members "$driver"
    [ -z "$(collect status 2>/dev/null)" ]
    [ -z "$(ls -A "$PERFPIPE_STATE")" ]
}

@test "several named recordings run at once, and stop takes one" {
    spawn_hot
    collect start 'first one' --pid "$HOT" --detach
    collect start second --pid "$HOT" --detach
    run -1 collect start second --pid "$HOT" --detach --output other.zip
    contains "$output" running
    run -1 collect stop
    contains "$output" 'first one, second'
    wait_for_cpu "$HOT" 200
    collect stop 'first one'
    is_in_state second recording
    [ ! -e second.trace.zip ]
    collect stop second
    unzip -tq 'first one.trace.zip'
    unzip -tq second.trace.zip
}

@test "a refusal comes back from --detach with its status and its words" {
    run -1 collect start t --pid $$ --event cyclez --detach
    contains "$output" cyclez
    run -1 collect stop t
    contains "$output" 'no detached recording'
}

@test "stop returns the status of a recording that has ended by itself" {
    spawn_hot
    spawn sleep 600
    collect start busy --pid "$HOT" --detach --duration 0.3
    collect start idle --pid "$PID" --detach --duration 0.3
    wait_until is_in_state busy saved
    wait_until is_in_state idle failed
    run -0 collect stop busy
    grep -q '^saved' <<<"$output"
    run -1 collect stop idle
    contains "$output" 'no samples'
}

@test "a killed recording is noticed as stale, and finish saves it" {
    spawn_hot
    collect start t --pid "$HOT" --detach
    wait_for_cpu "$HOT" 1200
    kill -KILL -- "-$(state_of t 3)"
    wait_until is_in_state t stale
    run -1 collect stop t
    contains "$output" 'collect finish t'
    collect finish t
    [ -z "$(collect status 2>/dev/null)" ]
}

@test "stop never signals another process that has the driver's pid" {
    spawn sleep 600
    mkdir -p "$PERFPIPE_STATE/t.detached"
    echo "$PID 1" >"$PERFPIPE_STATE/t.detached/driver"
    is_in_state t stale
    run -1 collect stop t
    run ! is_gone "$PID"
}

@test "a detached command keeps the caller's streams" {
    # shellcheck disable=SC2016 # for the inner shell
    collect start t --detach -- sh -c 'echo out; echo err >&2; exec "$0" 0.3' "$(workload hot.c)" \
        >out 2>err 3>&-
    wait_until is_in_state t saved
    [ "$(<out)" = out ]
    grep -qx err err
}

@test "stop also ends a recording that runs in another terminal" {
    spawn_hot
    start_recording t --pid "$HOT"
    wait_for_cpu "$HOT" 200
    collect stop t
    unzip -tq t.trace.zip
    await_recording
    was_saved
}

@test "stop ends a recording that was suspended" {
    spawn "$(workload hot.c)" 600
    start_recording t --pid "$PID"
    wait_for_cpu "$PID" 400
    kill -STOP -- "-$COLLECT_PID"
    run -0 collect stop t
    is_good t 12
}
