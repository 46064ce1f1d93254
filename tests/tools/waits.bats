#!/usr/bin/env bats
# --thread-time and --off-cpu: where threads wait, and for how long.

load ../helpers/common
load ../helpers/collect
load ../helpers/container

setup() {
    common_setup
    need_root
}

# spawn_waiter [ARG]...: at a high priority, since a wait for a CPU would stretch its cycle.
spawn_waiter() {
    spawn nice -n -15 "$(workload waiter.c)" 600 "$@"
    wait_for_cpu "$PID" 10
}

# blocked_share FUNCTION: the percentage of the recording's length that it was blocked there.
blocked_share() {
    awk -v blocked="$(weight t.folded ";$1;.*\\[blocked\\] ")" -v seconds="${LENGTH-$(verdict t .seconds)}" \
        'BEGIN { print blocked / seconds / 10000 }'
}

has_the_split() {
    fold t
    between 25 "$(share t.folded ';main;work|^waiter;(\[unknown\];)?\[runnable\]')" 35
    between 65 "$(share t.folded ';main;rest;.*\[(blocked|runnable)\] ')" 75
}

@test "--thread-time gives the 30/70 split with each recorder" {
    spawn_waiter 50
    local recorder
    for recorder in perf builtin ptrace; do
        record_pid t "$PID" 1200 --force --thread-time --recorder "$recorder"
        has_the_split
    done
}

@test "--off-cpu gives the blocked time under the function that waited, with BPF and without" {
    spawn_waiter 50
    local recorder
    for recorder in auto builtin perf ptrace; do
        collect start t --pid "$PID" --duration 3 --force --off-cpu --recorder "$recorder"
        [ "$(verdict t .recorder)" = "${recorder/auto/bpf}" ]
        fold t
        between 63 "$(blocked_share 'main;rest')" 77
        between 0 "$(share t.folded ';work')" 1
    done
}

@test "--off-cpu does so inside a container, with BPF, with switches and with ptrace" {
    need_containers
    local privileges
    for privileges in 'bpf --cap-add BPF,PERFMON,SYS_NICE' 'builtin --cap-add PERFMON,SYS_NICE' \
        'ptrace --cap-add SYS_NICE --seccomp default'; do
        # shellcheck disable=SC2086 # several words
        container_start --root host ${privileges#* } --file "$(workload waiter.c):/waiter" \
            -- nice -n -15 /waiter 600 50
        wait_for_cpu "$CONTAINER_PID" 10
        run -0 container_exec collect start t --pid 1 --duration 3 --off-cpu
        container_kill
        [[ $privileges == bpf* ]] || contains "$output" 'instead of BPF'
        cp "$CONTAINER_OUT/t.trace.zip" .
        [ "$(verdict t .recorder)" = "${privileges%% *}" ]
        fold t
        between 63 "$(blocked_share 'main;rest')" 77
    done
}

@test "a thread that is blocked throughout is counted, under its function" {
    spawn_waiter 50 1
    local how
    for how in --off-cpu '--thread-time --recorder '{perf,builtin,ptrace}; do
        # shellcheck disable=SC2086 # several words
        collect start t --pid "$PID" --duration 1.5 --force $how
        fold t
        between 85 "$(blocked_share hibernate)" 115
    done
}

@test "waiting for a CPU is told apart from sleep" {
    local cpu recorder pids=()
    cpu=$(taskset -cp $$ | sed 's/.*[ ,-]//')
    for _ in 1 2 3; do
        spawn taskset -c "$cpu" "$(workload hot.c)" 600
        pids+=("$PID")
    done
    for recorder in builtin ptrace; do
        record_pid t "$PID" 500 --force --thread-time --recorder "$recorder"
        fold t
        between 55 "$(share t.folded 'hot_[ab].*\[runnable\] ')" 98
        between 0 "$(share t.folded '\[blocked\] ')" 3
    done
}

@test "without kernel access the times come from switch records" {
    need_containers
    container_start --root host --cap-add SYS_NICE --file "$(workload waiter.c):/waiter" \
        -- nice -n -15 /waiter 600 50
    wait_for_cpu "$CONTAINER_PID" 10
    container_exec collect start t --pid 1 --duration 3 --thread-time
    cp "$CONTAINER_OUT/t.trace.zip" .
    fold t
    between 63 "$(share t.folded '\[blocked\] ')" 77
    contains "$(verdict t '.problems[].cause')" 'their kernel stacks are missing'
}

@test "waits too short to send one by one are summed in the kernel, with their stacks" {
    spawn "$(workload pingpong.c)" 600
    wait_for_cpu "$PID" 50
    collect start t --pid "$PID" --duration 1 --off-cpu
    fold t
    between 5 "$(share t.folded ';main;ping;.*read')" 95
    between 5 "$(share t.folded ';pong;.*read')" 95
    between 1 "$(verdict t .samples)" 3000
}

@test "a real recording's perfview text keeps PerfView's rules, and its split" {
    need node
    spawn_waiter 50
    record_pid t "$PID" 900 --thread-time
    unzip -p t.trace.zip '*.data.txt' >text
    node "$ROOT/tests/viewer/perfview.js" text | awk '{ print $1, $2 }' >weights
    has_the_split
    # PerfView also counts as blocked the time in which work() waited for a CPU.
    local preempted
    preempted=$(share t.folded '(;main;work.*|^waiter;(\[unknown\];)?)\[runnable\] ')
    between $((64 + ${preempted%.*})) "$(share weights '^blocked')" $((77 + ${preempted%.*}))
}
