# The live pipeline:
#   RECORDER | the plan's stages | idinject | stackwalk | jitmapmerge --capture | spool
# Each stage is a job of its own between two FIFOs, so that every status is known. Only the
# recorder is ever signalled; the rest drain to the end of its stream.
# shellcheck disable=SC2034 # start.sh reads SAMPLES

RECORDER_PID='' SAMPLES=0
PIPELINE_STAGES=''   # TOOL:PID of each
PIPELINE_RECENT=''   # how much of the end to keep in spool.recent as well, for a live viewer
pipeline_patience=30 # seconds for a recorder to obey TERM
pipeline_ended='' pipeline_fifos='' pipeline_guard='' pipeline_ready=''

# Some file systems have no FIFOs.
pipeline_make_fifos() {
    for pipeline_parent in "$WORK" "${TMPDIR:-/tmp}" /dev/shm; do
        pipeline_fifos=$(mktemp -d "$pipeline_parent/fifos.XXXXXX" 2>/dev/null) || continue
        (cd "$pipeline_fifos" && mkfifo 0 1 2 3 4 5 6 7 ready) 2>/dev/null && return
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
    PIPELINE_STAGES="$PIPELINE_STAGES $pipeline_tool:$!"
    pipeline_at=$((pipeline_at + 1))
}

# Opens a FIFO for a job to answer through: it writes to descriptor 9, and we read 8.
pipeline_open_answer() {
    # shellcheck disable=SC2094 # opened so that neither end waits for the other
    exec 9<>"$pipeline_fifos/ready" 8<"$pipeline_fifos/ready"
}

# Starts the last stage, and leaves its answer to be read.
pipeline_spool() {
    pipeline_open_answer
    (
        # The live line would garble a launched command's output.
        if [ -t 2 ] && [ -z "$LAUNCHED$PIPELINE_RECENT" ] && [ "${TERM-}" != dumb ]; then
            set -- --progress
        else
            exec 2>"$WORK/logs/spool"
        fi
        exec "$BIN/spool" --max-size "$MAX_SIZE" --stop "$RECORDER_PID" --ready 9 \
            ${FLIGHT_HOLD:+--keep "$FLIGHT_HOLD" --prune "$STORE"} \
            ${NO_CHILDREN:+${PIDS:+--only "$PIDS"}} "$@" "$WORK/spool"
    ) <"$pipeline_fifos/$pipeline_at" >"$WORK/totals" 8<&- &
    exec 9>&-
    PIPELINE_STAGES="$PIPELINE_STAGES spool:$!"
    state_own "$WORK" spooler $!
}

pipeline_start_stages() {
    (
        trap - PIPE TERM
        trap '' USR1
        export PERFPIPE_STORE="$STORE"
        plan_run_recorder
    ) >"$pipeline_fifos/0" 2>"$WORK/logs/$PLAN_PROGRAM" &
    RECORDER_PID=$! PIPELINE_STAGES=$PLAN_PROGRAM:$! pipeline_at=0
    # Should the driver be killed, this stops the recorder.
    "$BIN/procwait" --pid $$ --then-stop "$RECORDER_PID" >/dev/null 2>&1 &
    pipeline_guard=$!
    plan_each_stage pipeline_filter
    pipeline_filter idinject --store "$STORE" ${BUDGET_STORE:+--max-store "$BUDGET_STORE"}
    pipeline_filter stackwalk --store "$STORE"
    pipeline_capture=$pipeline_fifos/$pipeline_at
    pipeline_filter jitmapmerge --store "$STORE" --capture ${LAUNCH_LOGS:+--launched "$LAUNCH_LOGS"}
    [ -z "$PIPELINE_RECENT" ] || pipeline_filter spool --pass --keep "$PIPELINE_RECENT" \
        --stop "$RECORDER_PID" ${NO_CHILDREN:+${PIDS:+--only "$PIDS"}} "$WORK/spool.recent"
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
    # What our own recorders say as they start is meant for the user.
    [ -n "$PLAN_FOREIGN" ] || [ ! -s "$WORK/logs/$PLAN_PROGRAM" ] ||
        cat "$WORK/logs/$PLAN_PROGRAM" >&2
}

pipeline_remove_fifos() {
    [ -z "$pipeline_fifos" ] || rm -rf "$pipeline_fifos"
    pipeline_fifos=
}

# While this is open jitmapmerge sees no end, and so follows what runtimes write at the stop.
pipeline_hold_capture() {
    [ -z "$pipeline_fifos" ] || exec 9<>"$pipeline_capture"
    pipeline_remove_fifos
}

pipeline_stop_recorder() {
    [ -z "$RECORDER_PID" ] || kill -TERM "$RECORDER_PID" 2>/dev/null
    # A recorder that has yet to set its handlers has nothing to lose.
    [ -z "$RECORDER_PID" ] || [ -n "$pipeline_ready" ] || kill -KILL "$RECORDER_PID" 2>/dev/null
}

# Waits for every stage, and keeps each status for pipeline_explain.
pipeline_drain() {
    exec 8<&- 9>&-
    [ -n "$RECORDER_PID" ] || return 0
    "$BIN/procwait" --pid "$RECORDER_PID" --duration "$pipeline_patience" ||
        kill -KILL "$RECORDER_PID" 2>/dev/null
    for pipeline_stage in $PIPELINE_STAGES; do
        wait "${pipeline_stage#*:}" 2>/dev/null
        pipeline_ended="$pipeline_ended ${pipeline_stage%:*}:$?"
    done
    kill -KILL "$pipeline_guard" 2>/dev/null
    wait "$pipeline_guard" 2>/dev/null
    RECORDER_PID='' PIPELINE_STAGES=''
    pipeline_remove_fifos
    { read -r SAMPLES _ <"$WORK/totals"; } 2>/dev/null || SAMPLES=unknown
}

# Ends a pipeline that is not to record after all.
pipeline_abandon() {
    trap '' INT TERM HUP
    pipeline_stop_recorder
    pipeline_drain
}

# pipeline_has_failed TOOL STATUS. A foreign recorder repeats the signal that it obeyed.
pipeline_has_failed() {
    case $1:$2 in
    *:0 | "$PLAN_PROGRAM:130" | "$PLAN_PROGRAM:143") return 1 ;;
    "$PLAN_PROGRAM:137") [ -n "$pipeline_ready" ] ;;
    esac
}

# Sets pipeline_cause to TOOL:STATUS, if a stage failed. One failure fells others: those before it
# lose their reader, and those after it meet a broken stream. So the cause is the first that still
# had its reader.
pipeline_find_cause() {
    pipeline_cause=
    for pipeline_stage in $pipeline_ended; do
        pipeline_has_failed "${pipeline_stage%:*}" "${pipeline_stage#*:}" || continue
        pipeline_cause=$pipeline_stage
        [ "${pipeline_stage#*:}" = 141 ] ||
            grep -qsx "fact${TAB}lost-its-reader$TAB${pipeline_stage%:*}" "$PERFPIPE_NOTES" || break
    done
    [ -n "$pipeline_cause" ]
}

# Prints what the recorder said, if it was the one that failed.
pipeline_blame_recorder() {
    pipeline_find_cause && [ "${pipeline_cause%:*}" = "$PLAN_PROGRAM" ] || return
    IFS= read -r pipeline_said <"$WORK/logs/$PLAN_PROGRAM"
    printf '%s\n' "${pipeline_said:-$PLAN_PROGRAM $(describe_status "${pipeline_cause#*:}")}"
}

# Prints the cause, if a stage failed.
pipeline_explain() {
    pipeline_find_cause || return
    set -- "${pipeline_cause%:*}" "${pipeline_cause#*:}"
    [ ! -s "$WORK/logs/$1" ] || tail -n 20 "$WORK/logs/$1" >&2
    pipeline_cause="$1 $(describe_status "$2")"
    say "$pipeline_cause"
    note_problem stage-failed "the recording stopped early: $pipeline_cause" 'see collect.log' \
        2>/dev/null
    return 0
}
