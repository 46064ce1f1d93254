#!/usr/bin/env bats
# ptracerec: where it puts the target's time, what it says of the rest, and what it costs.

load ../helpers/common
load ../helpers/collect
load ../helpers/ptrace

has_threads() { [ "$(awk '/^Threads/ { print $2 }' "/proc/$1/status")" -ge "$2" ]; }
coverage_cause() { verdict "$1" '.problems[] | select(.code == "coverage") | .cause'; }

# record_calls CPU_MS MODE...
record_calls() {
    spawn "$(workload calls.c)" "${@:2}" >seen
    local target=$PID
    wait_until has_threads "$target" "$((${3:-0} + 2))"
    record_pid t "$target" "$1" --recorder ptrace --rate 1000
    kill -TERM "$target"
    wait "$target"
    fold t
}

@test "a loop with one cheap system call is charged to its work" {
    record_calls 800 cheap
    between 90 "$(share t.folded ';call_cheaply;compute')" 100
}

@test "code that is mostly in the kernel is sampled, under its caller" {
    record_calls 600 kernel
    between 20 "$(verdict t .samples)" 1000
    between 95 "$(share t.folded ';stay_in_kernel;fill;')" 100
}

@test "a mostly idle pool gets the share that it measures, or the verdict says that it did not" {
    record_calls 1200 pool 50
    local truth
    truth=$(reported seen pool_percent)
    if [ -z "$(coverage_cause t)" ]; then
        between "$((${truth%.*} - 15))" "$(share t.folded ';member;')" "$((${truth%.*} + 15))"
    else
        contains "$(coverage_cause t)" ptrace
    fi
}

@test "a library that is rewritten and loaded again gets its new names" {
    local name
    for name in a b; do
        cp "$(workload changeling.c -shared -fPIC "-DNAME=in_$name")" "$name.so"
    done
    collect start t --recorder ptrace --rate 1000 -- "$(workload changeling.c)" reload a.so b.so
    fold t
    between 35 "$(share t.folded ';in_b' ';in_[ab]')" 65
}

@test "the child of a vfork has whole stacks after its exec" {
    collect start t --recorder ptrace --rate 1000 -- "$(workload changeling.c)" vfork
    fold t
    between 50 "$(share t.folded ';main;run;work')" 85
}

@test "a refused interrupt is named, and not taken for an idle target" {
    spawn "$(workload hot.c)" 600
    run -1 "$(workload forbid.c)" stops collect start t --pid "$PID" --duration 1
    contains "$output" "denies ptrace"
    lacks "$output" idle
}

@test "a real-time thread is left running, and the verdict says so" {
    chrt -f 1 true || skip "no real-time scheduling here"
    spawn chrt -f 1 "$(workload touchy.c)" epoll >seen
    start_recording t --pid "$PID" --recorder ptrace
    wait_for_cpu "$PID" 400
    kill -INT "$COLLECT_PID"
    wait "$COLLECT_PID" || true
    contains "$(<"$COLLECT_LOG")" "real-time threads"
}

# As under gVisor.
without_scheduler_accounts() {
    unshare -m sh -c 'mount --bind /dev/null /proc/$$/task/$$/sched && exec "$@"' sh "$@"
}

@test "without the scheduler's accounts, only threads that make no calls are stopped" {
    need_root
    spawn "$(workload calls.c)" kernel >seen
    local caller=$PID
    spawn sh -c 'while :; do :; done'
    wait_until has_threads "$caller" 2
    without_scheduler_accounts ptracerec --pid "$caller,$PID" --duration 3 >t.stream 2>said
    between 1 "$(samples_in t)" 1000
    [ "$(weight t.counts ^calls)" = 0 ]
    contains "$(<said)" "this kernel cannot stop safely"
}

@test "--pid takes in children that were there first, unless --no-children" {
    spawn sh -c '"$@" & wait' sh "$(workload hot.c)" 600
    local parent=$PID child
    wait_until pgrep -P "$parent"
    child=$(pgrep -P "$parent")
    trace_into all "$parent"
    local first=$PID
    trace_into one "$parent" --no-children
    wait_for_cpu "$child" 400
    kill "$child"
    wait "$first" "$PID"
    between 1 "$(samples_in all)" 1000
    [ "$(samples_in one)" = 0 ]
}

bytes_a_sample() { echo $(($(wc -c <"$1.stream") / $(samples_in "$1"))); }

@test "--snapshot-size bounds a sample, and SIGUSR1 lowers the rate once it is small" {
    spawn "$(workload hot.c)" 600
    local target=$PID
    trace_into t "$target" --snapshot-size 1k --rate 100
    wait_until test -s t.stream
    kill -USR1 "$PID"
    wait_for_cpu "$target" 1000
    kill -INT "$PID"
    wait "$PID"
    between 5 "$(samples_in t)" 65
    between 1024 "$(bytes_a_sample t)" 2400
}

run_time() { awk '{ print $1 }' "/proc/$1/schedstat"; }

are_asleep() { [ "$(cat "/proc/$1"/task/*/status | grep -c '^State:.S')" -gt "$2" ]; }

@test "1,000 idle threads cost under 2% of a core" {
    spawn "$(workload calls.c)" idle 1000 >seen
    local before began
    wait_until are_asleep "$PID" 1000
    trace_into t "$PID" --rate 99
    wait_until test -s t.stream
    began=$(date +%s%N) before=$(run_time "$PID")
    sleep 2
    between 0 "$(($(run_time "$PID") - before))" "$((($(date +%s%N) - began) / 50))"
}

@test "the waits of 2,000 threads take under 6 MB" {
    spawn "$(workload calls.c)" idle 2000 >seen
    wait_until are_asleep "$PID" 2000
    trace_into t "$PID" --thread-time
    wait_until has_samples t 2000
    between 1 "$(awk '/^VmHWM/ { print $2 }' "/proc/$PID/status")" 6144
}
