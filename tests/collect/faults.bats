#!/usr/bin/env bats
# Nothing lost and nothing misnamed, when processes are killed, come and go, or share a target.
# shellcheck disable=SC2016 # inner shells expand their own variables

load ../helpers/common
load ../helpers/collect
load ../helpers/mainjob

# Records a copy of hot for 1.5 s of its time, and takes its file away.
record_a_while() {
    cp "$(workload hot.c)" doomed
    spawn ./doomed 600
    HOT=$PID
    wait_for_cpu "$HOT" 20
    start_recording t --pid "$HOT" "$@"
    rm doomed
    wait_for_cpu "$HOT" 1500
}

# finish_has_all_but_a_second [HZ]
finish_has_all_but_a_second() {
    wait_until has_no_members "$COLLECT_PID"
    grep -q '^State:.R' "/proc/$HOT/status"
    kill -KILL "$HOT"
    run -0 collect finish t
    contains "$output" 'saved t.trace.zip'
    fold t
    between $((${1:-1000} / 2)) "$(weight t.folded ';main;outer;hot_[ab]')" 100000
    left_nothing
    rm t.trace.zip
}

@test "after kill -9 of any one stage, finish saves all but the last second" {
    local stage
    for stage in perf perfdrain idinject stackwalk jitmapmerge spool; do
        record_a_while --recorder perf
        kill -KILL "$(stage_pid "$stage")"
        await_recording
        [ "$COLLECT_STATUS" = 1 ]
        contains "$COLLECT_SAID" "$stage was killed by SIGKILL"
        finish_has_all_but_a_second
    done
}

@test "after kill -9 of everything, finish saves all but the last second" {
    local recorder
    for recorder in perf builtin; do
        record_a_while --recorder "$recorder"
        kill -KILL -- "-$COLLECT_PID"
        finish_has_all_but_a_second
        contains "$output" killed
    done
}

@test "no recorder outlives a killed driver, and the target runs on" {
    local recorder
    for recorder in perf:1000 builtin:1000 ptrace:50; do
        record_a_while --recorder "${recorder%:*}"
        kill -KILL "$COLLECT_PID"
        finish_has_all_but_a_second "${recorder#*:}"
    done
}

@test "JIT names survive kill -9 of the recording and of its target" {
    need node
    spawn node --perf-basic-prof "$ROOT/tests/workloads/hot.js" 600
    wait_for_cpu "$PID" 700
    start_recording t --pid "$PID"
    wait_for_cpu "$PID" 1500
    kill -KILL -- "-$COLLECT_PID" "$PID"
    rm "/tmp/perf-$PID.map"
    collect finish t
    is_good t 8
}

@test "a finish that is killed at any moment can be run again" {
    record_a_while
    kill -KILL -- "-$COLLECT_PID"
    wait_until has_no_members "$COLLECT_PID"
    local pause=0
    # A longer life each time, until one finish gets through.
    while [ -e t.trace.partial/name ]; do
        spawn collect finish t 2>>said
        sleep "$((pause / 1000)).$(printf %03d $((pause % 1000)))"
        kill -KILL -- "-$PID" 2>/dev/null || true
        wait_until has_no_members "$PID"
        [ ! -e t.trace.zip ] || unzip -tq t.trace.zip
        ((pause < 15000)) || fail "$(<said)"
        pause=$((pause * 5 / 4 + 5))
    done
    fold t
    between 500 "$(weight t.folded 'hot_[ab]')" 100000
}

@test "a finish that was killed just after its archive appeared can be run again" {
    record_a_while
    kill -KILL -- "-$COLLECT_PID"
    wait_until has_no_members "$COLLECT_PID"
    cp -a t.trace.partial copy
    collect finish t
    mv copy t.trace.partial
    run -0 collect finish t
    contains "$output" 'saved t.trace.zip'
    left_nothing
}

@test "an interrupted recording is not overwritten, and a running one is not finished" {
    record_a_while
    run -1 collect finish t
    contains "$output" 'still at work'
    run -1 collect start t --pid "$HOT" --force
    contains "$output" running
    kill -KILL -- "-$COLLECT_PID"
    wait_until has_no_members "$COLLECT_PID"
    run -1 collect start t --pid "$HOT"
    contains "$output" 'collect finish t'
    mkdir elsewhere
    (cd elsewhere && collect finish t)
    unzip -tq t.trace.zip
    run -1 collect finish t
}

# twins: builds two programs alike in all but the names of their functions, at the same addresses.
twins() {
    cp "$(workload hot.c -no-pie -fno-omit-frame-pointer -Dhot_a=one_a -Dhot_b=one_b)" one
    cp "$(workload hot.c -no-pie -fno-omit-frame-pointer -Dhot_a=two_a -Dhot_b=two_b)" two
}

twins_keep_their_names() {
    fold t
    # Whole names: a disk's interrupt brings the kernel's __rq_qos_done_bio into any stack.
    run -1 grep -E '^one(;.*)?;two_[ab][; ]|^two(;.*)?;one_[ab][; ]' t.folded
    between "$1" "$(weight t.folded '^one;.*;one_[ab][; ]')" 1000000
    between "$1" "$(weight t.folded '^two;.*;two_[ab][; ]')" 1000000
}

@test "a thousand short-lived processes get no wrong name" {
    local recorder
    twins
    for recorder in perf builtin; do
        collect start t --force --recorder "$recorder" -- \
            sh -c 'for i in $(seq 500); do ./one 0.0001; ./two 0.0001; done'
        twins_keep_their_names 200
        between 95 "$(verdict t .named_percent)" 100
    done
}

@test "a pid that is reused gets no wrong name" {
    need_root
    local recorder
    twins
    for recorder in perf builtin; do
        run -0 unshare -pf --mount-proc collect start t --force --recorder "$recorder" -- \
            "$(workload samepid.c)" 4000 ./one ./two ./one ./two
        twins_keep_their_names 50
        [ "$(collect view t.trace.zip --format script | awk '/^(one|two) / { print $2 }' | sort -u | wc -l)" = 1 ]
    done
}

@test "two recordings of one target at once both get its names" {
    spawn_hot
    start_recording first --pid "$HOT"
    local first=$COLLECT_PID first_log=$COLLECT_LOG
    record_pid second "$HOT" 1500 --recorder builtin
    COLLECT_PID=$first COLLECT_LOG=$first_log
    stop_recording
    is_good first 6
    is_good second 6
}

@test "lost samples are counted in the verdict, with the remedy" {
    spawn_hot
    local recorder
    for recorder in perf:perf builtin:perfrec; do
        start_recording t --force --pid "$HOT" --recorder "${recorder%:*}" --stacks dwarf --buffer-size 64k
        kill -STOP "$(stage_pid "${recorder#*:}")"
        wait_for_cpu "$HOT" 600
        kill -CONT "$(stage_pid "${recorder#*:}")"
        wait_for_cpu "$HOT" 300
        stop_recording
        between 200 "$(verdict t .lost)" 100000
        contains "$COLLECT_SAID" "$(verdict t .lost) lost"
        contains "$(verdict t '.problems[] | select(.code | test("lost")) | .fix')" --rate
    done
}
