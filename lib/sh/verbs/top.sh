# collect top: a recording that keeps its last minute, and a table of its last second.
# shellcheck disable=SC2034 # start.sh and its parts read these

load verbs/start

top_read_options() {
    for top_word; do
        case ${top_word%%=*} in
        -- | --thread-time | --off-cpu | --locks | --event | --count | --dotnet-events | --detach | --force | \
            --trigger | --after | --repeat | --on-save | --memory)
            misuse "'${top_word%%=*}' is for 'collect start'"
            ;;
        esac
    done
    VALUE=1m && flight_take --keep
    options_read "$@"
    [ "$OUTPUT" != - ] || misuse "--output names the archives that the key s saves, and cannot be '-'"
    case $NAME in
    '') ;;
    *[!0-9,]*) target_take --process "$NAME" ;;
    *) target_take --pid "$NAME" ;;
    esac
    target_check_options
    top_output=${OUTPUT:-top.trace.zip}
    place_absolute "$top_output" && top_output=$ABSOLUTE
    # It works in a temporary folder, as it does for an archive on stdout.
    NAME=top-$$ OUTPUT=- EVENT=cpu-clock PIPELINE_RECENT=5s
}

top_begin() {
    set --
    # The rest of a small budget is the recording's.
    [ -z "$MAX_CPU$BUDGET_RATE" ] || set -- --max-cpu 0.5
    printf '%s\n' "$top_output" >"$WORK/output"
    "$BIN/rectop" --store "$STORE" --while $$ "$@" "$WORK/spool.recent" -- \
        "$BIN/collect" snapshot "$NAME" 2>&7 7>&- &
    WATCH_ALSO=$!
}

top_end() {
    [ -n "$WATCH_ALSO" ] || return 0
    kill -TERM "$WATCH_ALSO" 2>/dev/null
    wait "$WATCH_ALSO" || top_status=1
    WATCH_ALSO=
}

verb_top() {
    start_check_proc
    start_claim_signals "$@"
    top_read_options "$@"
    start_set_up
    start_trap_stops
    top_status=0
    # What we have to say waits until the screen is given back.
    exec 7>&2 2>"$WORK/logs/top"
    top_begin
    watch_begin 7>&-
    pipeline_hold_capture
    watch_wait
    [ ! -t 1 ] || top_end
    snapshot_await_all
    : >"$WORK/stopped"
    start_wind_down
    start_wound_down=1
    top_end
    exec 2>&7
    cat "$WORK/logs/top" >&2
    ! pipeline_explain || top_status=1
    exit "$top_status"
}
