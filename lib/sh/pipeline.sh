# The live pipeline:
#   RECORDER | [perfdrain] | [waittime] | idinject | stackwalk | jitmapmerge --capture | spool
# Each stage is a job of its own between two FIFOs, so that every status is known. Only the
# recorder is ever signalled; the rest drain to the end of its stream.
# shellcheck disable=SC2034 # start.sh reads SAMPLES

PIPELINE_PATIENCE=30 # seconds for a recorder to obey TERM
RECORDER_PID='' SAMPLES=0
pipeline_stages='' pipeline_ended='' pipeline_fifos='' pipeline_watcher='' pipeline_guard=''
pipeline_ready=''

# Some file systems have no FIFOs.
pipeline_make_fifos() {
    for pipeline_parent in "$WORK" "${TMPDIR:-/tmp}" /dev/shm; do
        pipeline_fifos=$(mktemp -d "$pipeline_parent/fifos.XXXXXX" 2>/dev/null) || continue
        (cd "$pipeline_fifos" && mkfifo 0 1 2 3 4 5 ready) 2>/dev/null && return
        rm -rf "$pipeline_fifos"
    done
    die "cannot make a FIFO in '$WORK'" "set TMPDIR to a folder on a local disk"
}

# pipeline_filter TOOL [ARG]...: starts the next stage.
pipeline_filter() {
    pipeline_tool=$1
    shift
    (
        trap - PIPE
        exec "$BIN/$pipeline_tool" "$@"
    ) <"$pipeline_fifos/$pipeline_at" >"$pipeline_fifos/$((pipeline_at + 1))" \
        2>"$WORK/logs/$pipeline_tool" &
    pipeline_stages="$pipeline_stages $pipeline_tool:$!"
    pipeline_at=$((pipeline_at + 1))
}

# Starts the last stage, and leaves its answer to be read from descriptor 8.
pipeline_spool() {
    # shellcheck disable=SC2094 # a FIFO, opened so that neither end waits for the other
    exec 9<>"$pipeline_fifos/ready" 8<"$pipeline_fifos/ready"
    (
        # The live line would garble a launched command's output.
        if [ -t 2 ] && [ -z "$LAUNCHED" ] && [ "${TERM-}" != dumb ]; then
            set -- --progress
        else
            exec 2>"$WORK/logs/spool"
        fi
        exec "$BIN/spool" --max-size "$MAX_SIZE" --stop "$RECORDER_PID" --ready 9 "$@" "$WORK/spool"
    ) <"$pipeline_fifos/$pipeline_at" >"$WORK/totals" 8<&- &
    exec 9>&-
    pipeline_stages="$pipeline_stages spool:$!"
    state_own "$WORK" spooler $!
}

pipeline_start_stages() {
    (
        trap - PIPE TERM
        recorder_run
    ) >"$pipeline_fifos/0" 2>"$WORK/logs/$RECORDER_NAME" &
    RECORDER_PID=$! pipeline_stages=$RECORDER_NAME:$! pipeline_at=0
    # Should the driver be killed, this stops the recorder.
    "$BIN/procwait" --pid $$ --then-stop "$RECORDER_PID" >/dev/null 2>&1 &
    pipeline_guard=$!
    # Our own recorders never wait for their reader.
    [ "$RECORDER" != perf ] || pipeline_filter perfdrain
    case $RECORDER:$MODE in
    perf:thread-time | builtin:thread-time) with_target pipeline_filter waittime --live ;;
    perf:off-cpu | builtin:off-cpu) with_target pipeline_filter waittime --live --off-cpu ;;
    esac
    pipeline_filter idinject --store "$STORE"
    pipeline_filter stackwalk --store "$STORE"
    pipeline_capture=$pipeline_fifos/$pipeline_at
    pipeline_filter jitmapmerge --store "$STORE" --capture ${LAUNCH_LOGS:+--launched "$LAUNCH_LOGS"}
    pipeline_spool
}

# Returns once the recorder's first round has passed through every stage, or fails.
pipeline_begin() {
    pipeline_ended=''
    pipeline_make_fifos
    # The jobs inherit this. One that a signal killed now would leave the next at its FIFO for ever.
    trap '' INT TERM HUP
    pipeline_start_stages
    start_trap_early_signals
    read -r pipeline_ready <&8
    exec 8<&-
    [ -n "$pipeline_ready" ] || return
    choose_watch "$RECORDER_PID"
    # What our own recorders say as they start is meant for the user.
    [ "$RECORDER" = perf ] || [ ! -s "$WORK/logs/$RECORDER_NAME" ] ||
        cat "$WORK/logs/$RECORDER_NAME" >&2
}

pipeline_remove_fifos() {
    [ -z "$pipeline_fifos" ] || rm -rf "$pipeline_fifos"
    pipeline_fifos=
}

# Starts the job that ends when the time is up, or the target or any stage has ended.
pipeline_watch() {
    set -- ${DURATION:+--duration "$DURATION"} --or $$
    for pipeline_stage in $pipeline_stages; do
        set -- "$@" --or "${pipeline_stage#*:}"
    done
    if [ -n "$CONTAINER" ]; then
        "$BIN/procwait" "$@" --container "$CONTAINER" >/dev/null 2>&1 &
    else
        "$BIN/procwait" "$@" ${PIDS:+--pid "$PIDS"} ${CGROUP:+--cgroup "$CGROUP"} >/dev/null 2>&1 &
    fi
    pipeline_watcher=$!
    # While this is open jitmapmerge sees no end, and so follows what runtimes write at the stop.
    [ -z "$pipeline_fifos" ] || exec 9<>"$pipeline_capture"
    pipeline_remove_fifos
}

pipeline_stop_watching() {
    [ -z "$pipeline_watcher" ] || kill -KILL "$pipeline_watcher" 2>/dev/null
}

pipeline_wait() {
    [ -n "$STOP_SIGNAL" ] || wait "$pipeline_watcher" 2>/dev/null
    pipeline_reason=$?
    trap '' INT TERM HUP
    if [ -n "$STOP_SIGNAL" ]; then
        pipeline_stop_watching
        wait "$pipeline_watcher" 2>/dev/null
    elif [ "$pipeline_reason" = 0 ] && [ -z "$LAUNCHED" ]; then
        say "the target has ended"
    fi
    pipeline_watcher=
}

pipeline_stop_recorder() {
    pipeline_stop_watching
    [ -z "$RECORDER_PID" ] || kill -TERM "$RECORDER_PID" 2>/dev/null
    # A recorder that has yet to set its handlers has nothing to lose.
    [ -z "$RECORDER_PID" ] || [ -n "$pipeline_ready" ] || kill -KILL "$RECORDER_PID" 2>/dev/null
}

# Waits for every stage, and keeps each status for pipeline_explain.
pipeline_drain() {
    exec 8<&- 9>&-
    [ -n "$RECORDER_PID" ] || return 0
    "$BIN/procwait" --pid "$RECORDER_PID" --duration "$PIPELINE_PATIENCE" ||
        kill -KILL "$RECORDER_PID" 2>/dev/null
    for pipeline_stage in $pipeline_stages; do
        wait "${pipeline_stage#*:}" 2>/dev/null
        pipeline_ended="$pipeline_ended ${pipeline_stage%:*}:$?"
    done
    kill -KILL "$pipeline_guard" 2>/dev/null
    wait "$pipeline_guard" 2>/dev/null
    RECORDER_PID='' pipeline_stages=''
    pipeline_remove_fifos
    { read -r SAMPLES _ <"$WORK/totals"; } 2>/dev/null || SAMPLES=unknown
}

# Ends a pipeline that is not to record after all.
pipeline_abandon() {
    trap '' INT TERM HUP
    pipeline_stop_recorder
    pipeline_drain
    choose_unwatch
}

# pipeline_has_failed TOOL STATUS. perf repeats the signal that it obeyed.
pipeline_has_failed() {
    case $1:$2 in
    *:0 | "$RECORDER_NAME:130" | "$RECORDER_NAME:143") return 1 ;;
    "$RECORDER_NAME:137") [ -n "$pipeline_ready" ] ;;
    esac
}

# Prints the cause, if a stage failed. One failure fells others: those before it meet a broken
# pipe, and those after it a broken stream. So the cause is the first that is not a broken pipe.
pipeline_explain() {
    pipeline_cause=
    for pipeline_stage in $pipeline_ended; do
        pipeline_has_failed "${pipeline_stage%:*}" "${pipeline_stage#*:}" || continue
        pipeline_cause=$pipeline_stage
        [ "${pipeline_stage#*:}" = 141 ] || grep -qs 'Broken pipe' "$WORK/logs/${pipeline_stage%:*}" ||
            break
    done
    [ -n "$pipeline_cause" ] || return
    set -- "${pipeline_cause%:*}" "${pipeline_cause#*:}"
    [ ! -s "$WORK/logs/$1" ] || tail -n 20 "$WORK/logs/$1" >&2
    pipeline_cause="$1 $(describe_status "$2")"
    say "$pipeline_cause"
    note_problem stage-failed "the recording stopped early: $pipeline_cause" 'see collect.log' \
        2>/dev/null
    return 0
}
