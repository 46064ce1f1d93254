# collect start: the order of a recording, from its checks to its archive.
# shellcheck disable=SC2034 # the files loaded here share these variables

for start_part in target options place state budget plan pipeline watch launch count wake flight \
    snapshot; do
    load "record/$start_part"
done
load verbs/finish

# A shell cannot trap a signal that was ignored when it started, as INT is in a script's
# background job. So start again without that, and remember the mask for a launched command.
start_claim_signals() {
    case ${1-} in --ignored-signals=*) return ;; esac
    IGNORED_SIGNALS=$("$BIN/perflaunch" --ignored) || exit 1
    start_mask=$((IGNORED_SIGNALS & ~(1 << 1 | 1 << 12 | 1 << 14))) # INT, PIPE and TERM
    [ "$start_mask" != "$IGNORED_SIGNALS" ] || return 0
    set -- "$BIN/perflaunch" --no-symbols --ignore "$start_mask" \
        "$BIN/collect" "$VERB" "--ignored-signals=$IGNORED_SIGNALS" "$@"
    # Our own variables may have overwritten exported ones.
    eval "$("$1" --no-symbols --environment-of $$ /bin/sh -c 'export -p')"
    exec "$@"
}

start_check_proc() {
    { read -r start_pid _ </proc/self/stat; } 2>/dev/null
    [ "${start_pid-}" = $$ ] || die "/proc does not show this pid namespace" \
        "mount it with 'mount -t proc proc /proc', or give unshare --mount-proc"
}

# start_make_budget [COMMAND]...
start_make_budget() {
    # Counting and detaching take two processes each.
    start_jobs=${COUNT:+xx}${PIPELINE_RECENT:+xx}${DETACHED:+xx}${DOTNET_EVENTS:+x}${1+x}$(flight_jobs)
    [ "$MODE" = cpu ] || start_jobs=x$start_jobs
    with_target budget_make --folder "$(place_first_choice)" --jobs "${#start_jobs}" \
        ${MAX_MEMORY:+--max-memory "$MAX_MEMORY"} ${MAX_CPU:+--max-cpu "$MAX_CPU"}
}

# Ends whatever is still running. Each step does nothing if it is not needed.
start_wind_down() {
    trap '' INT TERM HUP
    watch_end
    pipeline_stop_recorder
    [ -z "$WORK" ] || rm -f "$WORK/ballast"
    count_end
    [ -z "$start_dotnet_begun" ] || dotnet_end
    start_dotnet_begun=
    wake_stopping
    [ -n "$WATCH_OVER_BUDGET" ] || launch_end
    pipeline_drain
    wake_end
}

start_on_exit() {
    start_status=$?
    [ -n "$start_wound_down" ] || start_wind_down
    [ -n "$start_keep_work" ] || place_remove_work
    flight_see_out ${start_saved:+"$OUTPUT"}
    launch_see_out
    [ -z "$DETACHED" ] || echo "$start_status" >"$DETACHED/status"
    exit "$start_status"
}

start_trap_early_signals() {
    trap 'trap "" INT TERM HUP; die "interrupted before the recording began"' INT TERM HUP
}

start_on_signal() {
    trap '' INT TERM HUP
    STOP_SIGNAL=$1
    watch_interrupt
}

start_announce() {
    start_how='Ctrl-C stops'
    [ -z "$DETACHED" ] || start_how="'collect stop $(quoted "$NAME")' stops"
    case $DURATION in
    *[0-9.]) start_how="for $DURATION s; $start_how" ;;
    ?*) start_how="for $DURATION; $start_how" ;;
    esac
    start_how=$(flight_describe)$start_how
    # The live line may be there already.
    start_clear=
    [ ! -t 2 ] || start_clear='\033[K'
    printf "recording %s (%s); %s$start_clear\n" "$TARGET_NAME" "$PLAN_SUMMARY" \
        "$start_how" >&2
    [ -z "$DETACHED" ] || exec 2>"$DETACHED/messages"
}

start_pipeline() {
    plan_list_threads
    start_failed=
    pipeline_begin || start_failed=1
    if plan_lost_threads "$start_failed"; then
        pipeline_abandon
        plan_make_another "$PLAN_WHY" || exit 1
    elif [ -z "$start_failed" ]; then
        return 0
    else
        pipeline_abandon
        start_fall_back || start_die_unrecorded
    fi
    start_pipeline
}

start_fall_back() {
    plan_has_fallback && start_why=$(pipeline_blame_recorder) && plan_make_another "$start_why"
}

start_die_unrecorded() {
    pipeline_explain || say "the recorder ended before it began to record"
    die "nothing was recorded" "$PLAN_ADVICE"
}

# Everything up to the `recording` line.
start_prepare() {
    [ $# = 0 ] || launch_hold "$@"
    budget_volunteer
    note_fact target "$TARGET_NAME"
    [ "$MODE" != memory ] || : >"$WORK/memory"
    [ -n "$EVENTS_ONLY" ] || plan_make ${MAX_SLOWDOWN:+--max-slowdown "$MAX_SLOWDOWN"} || exit 1
    count_check
    flight_prepare
    [ -n "$EVENTS_ONLY" ] || WAKE_MAX_LOG=$BUDGET_LOGS WAKE_SNAPSHOTS=$PLAN_SNAPSHOTS wake_begin
    if [ -n "$DOTNET_EVENTS" ]; then
        start_dotnet_begun=1
        dotnet_begin || exit 1
    fi
    count_begin
    [ -n "$EVENTS_ONLY" ] || start_pipeline
}

start_trap_stops() {
    trap 'start_on_signal INT' INT
    trap 'start_on_signal TERM' TERM
    trap 'start_on_signal HUP' HUP
}

start_record() {
    start_trap_stops
    start_keep_work=1
    watch_begin
    pipeline_hold_capture
    start_announce
    flight_begin
    launch_release
    watch_wait
    : >"$WORK/stopped"
    start_wind_down
    start_wound_down=1
}

start_save() {
    launch_report
    flight_end
    if pipeline_explain; then
        [ "$SAMPLES" != 0 ] || { start_keep_work= && die "nothing was recorded" "$PLAN_ADVICE"; }
        die "the recording failed, and what it had is kept in '$WORK'" \
            "run 'collect finish $(quoted "$NAME")' to build an archive from that"
    fi
    finish_archive
    start_outcome=$?
    if [ "$start_outcome" = 0 ]; then
        start_keep_work='' start_saved=1
    elif budget_wants_work_removed; then
        start_keep_work=
        die "no archive was written, and the recording was dropped, since it lay in memory" \
            "record to a disk with --output, or from outside the target's memory limit"
    elif [ "$SAMPLES" = 0 ] || [ "$start_outcome" = "$ARCHIVE_EMPTY" ]; then
        start_keep_work=
        exit 1
    else
        finish_die_keeping
    fi
}

# Returns with the stages running.
start_set_up() {
    start_dotnet_begun='' start_wound_down='' start_keep_work='' start_saved='' STOP_SIGNAL='' WORK=''
    trap start_on_exit EXIT
    start_trap_early_signals
    # A reader of our messages that has gone must not cost the recording.
    trap '' PIPE
    [ -z "$DETACHED" ] || state_own "$DETACHED"
    export PERFPIPE_COLLECTOR=$$
    target_resolve "$@"
    if [ -n "$DOTNET_EVENTS" ]; then
        load record/dotnet
        dotnet_check_events "$DOTNET_EVENTS" || exit 2
    fi
    start_make_budget "$@"
    place_make_work
    start_prepare "$@"
}

verb_start() {
    start_check_proc
    start_claim_signals "$@"
    options_read "$@"
    place_choose_name
    flight_is_series || place_check_output
    if [ -n "$DETACH" ] && [ -z "$DETACHED" ]; then
        load record/detach
        detach_run "$@"
    else
        shift "$OPTIONS_TAKEN"
        start_set_up "$@"
        start_record
        start_save
    fi
}
