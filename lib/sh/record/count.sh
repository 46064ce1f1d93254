# --count: runs pmustat beside the recording.

count_pid='' count_guard=''

count_check() {
    [ -z "$COUNT" ] || with_target "$BIN/pmustat" --check --event "$COUNT" || exit 1
}

count_run() {
    trap - TERM
    trap '' HUP
    exec "$BIN/pmustat" --event "$COUNT" "$@"
}

# Returns once the counters run, which is when pmustat writes its heading.
count_begin() {
    [ -n "$COUNT" ] || return 0
    with_target count_run >"$WORK/extras/counters.csv" 2>"$WORK/logs/pmustat" &
    count_pid=$!
    (
        trap '' INT TERM HUP
        exec "$BIN/procwait" --pid $$ --then-stop "$count_pid"
    ) >/dev/null 2>&1 &
    count_guard=$!
    until [ -s "$WORK/extras/counters.csv" ]; do
        "$BIN/procwait" --pid "$count_pid" --duration 0.005 || continue
        cat "$WORK/logs/pmustat" >&2
        die "cannot count $COUNT" "see what works here with 'pmuprobe check $COUNT'"
    done
}

count_end() {
    [ -n "$count_pid" ] || return 0
    kill -TERM "$count_pid" 2>/dev/null
    wait "$count_pid" 2>/dev/null ||
        note_problem counters "counters.csv is incomplete: pmustat $(describe_status $?)" \
            'see collect.log'
    kill -KILL "$count_guard" 2>/dev/null
    wait "$count_guard" 2>/dev/null
    count_pid=
}
