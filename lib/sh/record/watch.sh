# The jobs that attend a recording. recwatch ends when the recording should: the time is up, the
# target or a stage has ended, or the budget is spent.
# shellcheck disable=SC2034 # start.sh reads WATCH_OVER_BUDGET

WATCH_OVER_BUDGET=''
WATCH_ALSO='' # another job whose end is the recording's
watch_pid='' watch_counters_pid='' watch_interrupted=''

watch_job() {
    set -- "$@" ${DURATION:+--duration "$DURATION"} --folder "$WORK" --or $$ \
        ${WATCH_ALSO:+--or "$WATCH_ALSO"} \
        ${MAX_MEMORY:+--max-memory "$MAX_MEMORY"} ${MAX_CPU:+--max-cpu "$MAX_CPU"} \
        ${PLAN_RINGS:+--rings "$PLAN_RINGS"} ${PLAN_GIVES_WAY:+--give-way "$RECORDER_PID"}
    for watch_stage in $PIPELINE_STAGES; do
        set -- "$@" --or "${watch_stage#*:}"
    done
    [ -z "$CONTAINER" ] || exec "$BIN/recwatch" "$@" --container "$CONTAINER"
    with_target exec "$BIN/recwatch" "$@"
}

# Returns once the kernel's account of the target's time is open.
watch_begin() {
    if [ -z "$RECORDER_PID" ]; then
        watch_job >/dev/null 2>"$WORK/logs/recwatch" &
        watch_pid=$!
        return
    fi
    pipeline_open_answer
    watch_job --audit 9 >/dev/null 2>"$WORK/logs/recwatch" 8<&- &
    watch_pid=$!
    exec 9>&-
    read -r _ <&8
    exec 8<&-
    # A recorder that loses its counter just gets no samples, and does not know.
    [ -n "$PLAN_COUNTER" ] || return 0
    "$BIN/pmuprobe" watch --recorder "$RECORDER_PID" </dev/null >/dev/null 2>&1 &
    watch_counters_pid=$!
}

# For a trap: makes watch_wait return.
watch_interrupt() {
    watch_interrupted=1
    [ -z "$watch_pid" ] || kill -TERM "$watch_pid" 2>/dev/null
}

watch_wait() {
    [ -n "$watch_interrupted" ] || wait "$watch_pid" 2>/dev/null
    watch_status=$?
    trap '' INT TERM HUP
    if [ -n "$watch_interrupted" ]; then
        watch_end_job "$watch_pid"
    elif [ "$watch_status" = 0 ] && [ -z "$LAUNCHED" ]; then
        say "the target has ended"
    elif [ "$watch_status" = 5 ]; then
        WATCH_OVER_BUDGET=1
    fi
    watch_pid=
}

# The job may have been suspended with the rest of its group, and only the driver resumed.
watch_end_job() {
    [ -n "$1" ] && kill -TERM "$1" 2>/dev/null && kill -CONT "$1" 2>/dev/null
    [ -z "$1" ] || wait "$1" 2>/dev/null
}

watch_end() {
    watch_end_job "$watch_pid"
    watch_end_job "$watch_counters_pid"
    watch_pid='' watch_counters_pid=''
}
