# The main job's checks, for the suites that run them with each recorder.
# A suite sets HOW to the options that choose one, and EXPECTED to its name in the verdict.

HOW=()

spawn_hot() {
    spawn "$(workload hot.c)" 600
    HOT=$PID
    wait_for_cpu "$HOT" 20
}

# is_whole_archive NAME: unzip agrees, the count on the `saved` line is there, and nothing is left.
is_whole_archive() {
    unzip -tq "$1.trace.zip" >/dev/null && fold "$1" || return
    contains "$COLLECT_SAID" "$(weight "$1.folded") samples" || return
    [ "$(verdict "$1" .recorder)" = "$EXPECTED" ] || fail "recorded by $(verdict "$1" .recorder)" || return
    left_nothing
}

ctrl_c_names_a_c_program() {
    spawn_hot
    record_pid t "$HOT" 2000 "${HOW[@]}"
    is_whole_archive t
    is_good t 4
    between 99 "$(share t.folded ';main;outer;hot_[ab]' 'hot_[ab]')" 100
}

ctrl_c_names_node() {
    need node
    spawn node --perf-basic-prof "$ROOT/tests/workloads/hot.js" 600
    wait_for_cpu "$PID" 700
    record_pid t "$PID" 2000 "${HOW[@]}"
    rm -f "/tmp/perf-$PID.map"
    is_whole_archive t
    is_good t 4
}

other_signals_save() {
    local signal
    spawn_hot
    for signal in TERM HUP; do
        start_recording "$signal" --pid "$HOT" "${HOW[@]}"
        wait_for_cpu "$HOT" 200
        stop_recording "$signal"
        is_whole_archive "$signal"
    done
}

interrupt_until_gone() {
    kill -INT -- "-$COLLECT_PID" 2>/dev/null
    is_gone "$COLLECT_PID"
}

more_ctrl_c_loses_nothing() {
    spawn_hot
    start_recording t --pid "$HOT" "${HOW[@]}"
    wait_for_cpu "$HOT" 500
    until interrupt_until_gone; do sleep 0.003; done
    await_recording
    was_saved
    is_whole_archive t
    between 400 "$(weight t.folded 'hot_[ab]')" 100000
}

the_targets_exit_saves() {
    spawn_hot
    start_recording t --pid "$HOT" "${HOW[@]}"
    wait_for_cpu "$HOT" 300
    kill -KILL "$HOT"
    await_recording
    was_saved
    is_whole_archive t
    between 95 "$(share t.folded 'hot_[ab]')" 100
}

no_target_covers_a_pid_namespace() {
    need_root
    cp "$(workload hot.c)" early
    cp early late
    cp early outside
    spawn ./outside 600
    # shellcheck disable=SC2016 # for the inner shell
    unshare -pf --mount-proc sh -c '
        ./early 600 &
        collect start t "$@" 2>said &
        driver=$!
        until grep -q ^recording said; do kill -0 $driver || exit; sleep 0.02; done
        ./late 600 &
        until [ "$(cut -d " " -f 14 /proc/$!/stat)" -ge 50 ]; do sleep 0.05; done
        kill -INT $driver && wait $driver' sh "${HOW[@]}" "$@" || fail "$(<said)"
    fold t
    between 50 "$(weight t.folded '^early;.*hot_a')" 100000
    between 50 "$(weight t.folded '^late;.*hot_a')" 100000
    run -1 grep -E '^(outside|swapper|:(-1|[0-3]));' t.folded
    # One that runs another program just as the recording begins has no name before that.
    between 0 "$(weight t.folded '^:[0-9]+;')" 3
    between 90 "$(share t.folded ';hot_[ab]' '^(early|late);')" 100
    between 95 "$(verdict t .named_percent)" 100
}
