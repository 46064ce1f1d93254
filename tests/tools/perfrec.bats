#!/usr/bin/env bats
# perfrec: the recorder that needs no perf.

load ../helpers/common
load ../helpers/collect
load ../helpers/groups
load ../helpers/container
load ../helpers/mainjob

@test "stock perf reads its stream, with each kind of stack" {
    need perf
    spawn_hot
    local stacks
    for stacks in auto fp dwarf; do
        perfrec --pid "$HOT" --duration 0.4 --stacks "$stacks" >stream
        perf script -i - -G -F comm,ip,sym <stream >theirs
        between 20 "$(grep -c ' hot_a$' theirs)" 100000
        [ "$(wc -l <theirs)" = "$(tracecheck --json stream | jq .samples)" ]
    done
}

@test "snapshots that travel as differences are walked whole, from fewer bytes" {
    spawn "$(workload stacks.c -fomit-frame-pointer)" 600 qsort
    wait_for_cpu "$PID" 10
    perfrec --pid "$PID" --duration 0.5 --stacks dwarf >whole
    perfrec --pid "$PID" --duration 0.5 --stacks dwarf --snapshot-diffs >diffs
    idinject diffs | stackwalk >walked
    stackfmt --format folded walked >t.folded
    between 99 "$(share t.folded ';main;repeat;in_qsort;.*qsort.*;compare' ';compare')" 100
    between 99 "$(tracecheck --json walked | jq .whole_stack_percent)" 100
    per_sample() { echo $(($(wc -c <"$1") / $(tracecheck --json "$1" | jq .samples))); }
    between 1 "$(per_sample diffs)" $(($(per_sample whole) * 4 / 5))
    # The same samples, as if from 40 threads, give the same bytes either way.
    make -s -C "$ROOT" build/native/bench/multiply
    walk() { "$ROOT/build/native/bench/multiply" 40 1 "$@" <whole >many && idinject many >stamped && stackwalk stamped; }
    walk >walked
    walk diffs | cmp - walked
}

@test "no sample is lost at 1000 Hz with every core busy" {
    local pids=() before after
    for _ in $(seq "$(nproc)"); do
        spawn_hot
        pids+=("$HOT")
    done
    start_recording t --recorder builtin --event cpu-clock --pid "$(IFS=, && echo "${pids[*]}")"
    before=$(cpu_ms "$HOT")
    wait_for_cpu "$HOT" 2000
    after=$(cpu_ms "$HOT")
    stop_recording
    [ "$(verdict t .lost)" = 0 ]
    fold t --process "$HOT"
    between $(((after - before) * 8 / 10)) "$(weight t.folded)" 1000000
}

@test "2,000 threads are covered under a soft limit of 1,024 files, and under a hard one" {
    local limit modest=()
    [ "$(id -u)" != 0 ] || modest=("${WITHOUT_PERFMON[@]}")
    mkfifo go
    exec 7<>go
    for limit in --nofile=1024: --nofile=1024:1024; do
        spawn "${modest[@]}" sh -c "exec $(workload crowd.c) 2000 <go" >progress
        wait_until grep -q ready progress
        COLLECT_WITH=("${modest[@]}" prlimit "$limit")
        start_recording t --force --recorder builtin --event cpu-clock --stacks fp --pid "$PID"
        echo >go
        wait_until grep -q 'done' progress
        stop_recording
        kill -KILL "$PID"
        collect view t.trace.zip --format script | awk '/^crowd/ { print $2 }' | sort -u >threads
        between 1800 "$(wc -l <threads)" 2001
        has_no_members "$COLLECT_PID"
    done
}

@test "threads and children that are born later are recorded" {
    spawn sh -c "until [ -e go ]; do sleep 0.02; done; $(workload stacks.c) 0.5 vdso qsort; true"
    start_recording t --recorder builtin --pid "$PID"
    touch go
    await_recording
    was_saved
    fold t
    between 20 "$(weight t.folded '^stacks;.*;main;repeat;in_vdso')" 100000
    between 20 "$(weight t.folded '^stacks;.*;repeat;in_qsort')" 100000
}

has_a_sample() { tracecheck "$1" &>/dev/null; }

@test "samples reach the pipe while it records, however few they are" {
    spawn_hot
    spawn perfrec --pid "$HOT" --rate 5 --stacks fp >stream
    wait_until has_a_sample stream
    run ! is_gone "$PID"
}

@test "inside a container it keeps no sample of a process outside" {
    need_containers
    cp "$(workload hot.c)" outside
    spawn ./outside 600
    container_start --root host --cap-add PERFMON --file "$(workload hot.c):/inside" -- /inside 600
    container_exec perfrec --duration 1 >stream
    stackfmt --format folded stream >t.folded
    between 50 "$(weight t.folded '^inside;')" 100000
    [ "$(weight t.folded '^(inside|perfrec);')" = "$(weight t.folded)" ]
}
