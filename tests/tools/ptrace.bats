#!/usr/bin/env bats
# ptracerec: a profile where perf_event_open is denied, that its target does not notice.

load ../helpers/common
load ../helpers/collect
load ../helpers/runtimes
load ../helpers/container
load ../helpers/ptrace

# record_inside UID CPU_MS COMMAND...: both it and collect run in a default container, as that user.
record_inside() {
    need_containers
    container_start --root host --seccomp default --uid "$1" --mount "$BATS_RUN_TMPDIR/workloads:/workloads:ro" \
        --env DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 -- "${@:3}"
    wait_until has_used_ms "$CONTAINER_PID" 400
    container_spawn collect start t --pid 1 2>said
    wait_until grep -q '^recording' said
    wait_for_cpu "$CONTAINER_PID" "$2"
    kill -INT -- "-$INNER_PID"
    wait "$PID" || fail "$(<said)"
    container_kill
    cp "$CONTAINER_OUT/t.trace.zip" .
    [ "$(verdict t .recorder)" = ptrace ]
    contains "$(verdict t '.problems[].code')" approximate
    between 95 "$(verdict t .named_percent)" 100
    fold t
}

# The mount must exist, and other users must be let into it.
setup() {
    common_setup
    HOT_C=$(workload hot.c)
    chmod -R a+rX "$BATS_RUN_TMPDIR/workloads"
}

@test "C in a default container gives its split, as root and as uid 1000" {
    local uid
    for uid in 0 1000; do
        record_inside "$uid" 9000 "${HOT_C#"$BATS_RUN_TMPDIR"}" 600
        hot_split t.folded 6
        between 95 "$(verdict t .whole_stack_percent)" 100
    done
}

@test ".NET in a default container gives its split, as root and as uid 1000" {
    need_dotnet
    local uid
    for uid in 0 1000; do
        record_inside "$uid" 9000 "$DOTNET" "$(dotnet_workload Hot)" 600
        between 69 "$(share t.folded HotA 'Hot[AB]')" 81
    done
}

@test "root with default capabilities records another user's process" {
    need_containers
    container_start --root host --seccomp default --file "$HOT_C:/hot"
    container_spawn --uid 1000 /hot 600
    wait_for_cpu "$INNER_PID" 20
    local target=$INNER_PID
    container_spawn collect start t 2>said
    wait_until grep -q '^recording' said
    wait_for_cpu "$target" 1000
    kill -INT -- "-$INNER_PID"
    wait "$PID" || fail "$(<said)"
    collect view "$CONTAINER_OUT/t.trace.zip" --format folded >t.folded
    between 10 "$(weight t.folded ';main;outer;hot_a')" 100000
}

# pester MODE CPU_MS: traces that mode of touchy.c for 100 samples or more, then ends it.
pester() {
    spawn "$(workload touchy.c)" "$1" >seen
    local target=$PID
    wait_for_cpu "$target" 10
    trace_into t "$target" --snapshot-size 512
    wait_for_cpu "$target" "$2"
    wait_until has_samples t 100
    kill -INT "$PID"
    wait "$PID"
    kill -TERM "$target"
    wait "$target"
}

seen() { reported seen "$1"; }

@test "a process that alternates work with epoll_wait sees no EINTR" {
    pester epoll 600
    between 1000 "$(seen waits)" 10000000
    [ "$(seen eintr)" = 0 ]
}

@test "every signal reaches the target" {
    pester signals 1000
    between 1000 "$(seen sent)" 10000000
    [ "$(seen received)" = "$(seen sent)" ]
}

@test "a wait that a true signal interrupted is not restarted" {
    pester wakeups 1000
    between 500 "$(seen waits)" 10000000
    [ "$(seen wrong)" = 0 ]
}

switches_of_others() {
    local task
    for task in "/proc/$1"/task/*; do
        [ "${task##*/}" = "$1" ] || grep -h ctxt "$task/status"
    done | awk '{ sum += $2 } END { print sum }'
}

is_settled() { [ "$(cat "/proc/$1"/task/*/status | grep -c '^State:.S')" = 300 ]; }

@test "blocked threads are never woken" {
    spawn "$(workload touchy.c)" threads
    wait_until is_settled "$PID"
    local before
    before=$(switches_of_others "$PID")
    record_pid t "$PID" 500 --recorder ptrace
    [ "$(switches_of_others "$PID")" = "$before" ]
}

@test "a tracer that is killed at any moment leaves the target running" {
    spawn "$(workload calls.c)" filtered >seen
    local target=$PID round
    for round in {1..15}; do
        spawn ptracerec --pid "$target" --rate 1000 >"stream$round"
        wait_until test -s "stream$round"
        wait_for_cpu "$target" 20
        kill -KILL "$PID"
        wait_for_cpu "$target" 20
    done
    [ "$(grep -h ^TracerPid "/proc/$target"/task/*/status | sort -u)" = $'TracerPid:\t0' ]
    kill -TERM "$target"
    wait "$target"
    [ "$(seen wrong)" = 0 ]
}

@test "a target that its user stops stays stopped, and goes on when told" {
    spawn "$HOT_C" 600
    start_recording t --pid "$PID" --recorder ptrace --rate 1000
    wait_for_cpu "$PID" 100
    kill -STOP "$PID"
    wait_until grep -q '^State:.T' "/proc/$PID/status"
    stop_recording
    grep -q '^State:.T' "/proc/$PID/status"
    kill -CONT "$PID"
    wait_for_cpu "$PID" 20
}

@test "no call returns short or early, and no output changes" {
    start_witnesses
    while ((SAMPLES < 400)); do
        trace_witnesses 2
    done
    witnesses_saw_nothing
    outputs_are_unchanged 100
}
