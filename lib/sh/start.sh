# collect start: the order of a recording, from its checks to its archive.
# shellcheck disable=SC2034 # the files loaded here share these variables

for start_part in options place state choose recorder pipeline launch count wake finish; do
    load "$start_part"
done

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

# Sets TARGET_NAME, and turns a container into its cgroup.
start_check_target() {
    if [ -n "$CONTAINER" ]; then
        CGROUP=$("$BIN/proctarget" --container "$CONTAINER" --folder) || exit 1
        TARGET_NAME="container $CONTAINER"
    elif [ -n "$CGROUP" ]; then
        CGROUP=$("$BIN/proctarget" --cgroup "$CGROUP" --folder) || exit 1
        TARGET_NAME="cgroup $CGROUP"
    elif [ -n "$PIDS" ]; then
        start_pids=$("$BIN/proctarget" --pid "$PIDS" --pids) || exit 1
        PIDS=
        for start_pid in $start_pids; do
            PIDS=${PIDS:+$PIDS,}$start_pid
        done
        [ -n "$PIDS" ] || die "the target is no running process" "give the pid of one: see 'ps'"
        TARGET_NAME="pid $PIDS"
    elif [ $# -gt 0 ]; then
        "$BIN/perflaunch" --check -- "$1" || exit 1
        TARGET_NAME="'${1##*/}'"
    else
        TARGET_NAME='every process in sight'
    fi
}

# The workers of a server that forked them earlier are easily taken for part of it.
start_mention_children() {
    [ -n "$PIDS" ] && [ -z "$LAUNCHED$EVENTS_ONLY" ] && [ "$RECORDER" != ptrace ] || return 0
    # shellcheck disable=SC2046 # one pid a word
    set -- $("$BIN/proctarget" --pid "$PIDS" --children 2>/dev/null)
    [ $# -gt 0 ] || return 0
    start_fix="--cgroup or --container"
    [ $# -gt 20 ] || start_fix="--pid $PIDS$(printf ,%s "$@")"
    say "processes that $TARGET_NAME started earlier are left out; to record them too, use $start_fix"
}

# Ends whatever is still running. Each step does nothing if it is not needed.
start_wind_down() {
    trap '' INT TERM HUP
    pipeline_stop_recorder
    [ -z "$WORK" ] || rm -f "$WORK/ballast"
    count_end
    [ -z "$DOTNET_BEGUN" ] || dotnet_end
    DOTNET_BEGUN=
    [ -z "$WOKEN" ] || wake_stopping
    launch_end
    pipeline_drain
    choose_unwatch
}

start_on_exit() {
    start_status=$?
    [ -n "$WOUND_DOWN" ] || start_wind_down
    [ -z "$WOKEN" ] || wake_end
    [ -n "$KEEP_WORK" ] || place_remove_work
    [ -z "$DETACHED" ] || echo "$start_status" >"$DETACHED/status"
    exit "$start_status"
}

start_trap_early_signals() {
    trap 'trap "" INT TERM HUP; die "interrupted before the recording began"' INT TERM HUP
}

start_on_signal() {
    trap '' INT TERM HUP
    STOP_SIGNAL=$1
    pipeline_stop_watching
}

start_announce() {
    start_how='Ctrl-C stops'
    [ -z "$DETACHED" ] || start_how="'collect stop $(quoted "$NAME")' stops"
    [ -z "$DURATION" ] || start_how="for $DURATION s; $start_how"
    # The live line may be there already.
    start_clear=
    [ ! -t 2 ] || start_clear='\033[K'
    printf "recording %s (%s); %s$start_clear\n" "$TARGET_NAME" "$(recorder_summary)" \
        "$start_how" >&2
    [ -z "$DETACHED" ] || exec 2>"$DETACHED/messages"
}

start_pipeline() {
    recorder_list_threads
    start_failed=
    pipeline_begin || start_failed=1
    if recorder_gives_way "$start_failed"; then
        pipeline_abandon
        recorder_take_builtin
        start_pipeline
    elif [ -n "$start_failed" ]; then
        pipeline_abandon
        pipeline_explain || say "the recorder ended before it began to record"
        die "nothing was recorded" "$(recorder_advice)"
    fi
}

# Everything up to the `recording` line.
start_prepare() {
    [ $# = 0 ] || launch_hold "$@"
    note_fact target "$TARGET_NAME"
    recorder_choose "$@"
    start_mention_children
    count_check
    if [ -z "$EVENTS_ONLY" ]; then
        WOKEN=1
        wake_begin
    fi
    if [ -n "$DOTNET_EVENTS" ]; then
        DOTNET_BEGUN=1
        dotnet_begin || exit 1
    fi
    count_begin
    [ -n "$EVENTS_ONLY" ] || start_pipeline
}

start_record() {
    trap 'start_on_signal INT' INT
    trap 'start_on_signal TERM' TERM
    trap 'start_on_signal HUP' HUP
    KEEP_WORK=1
    pipeline_watch
    start_announce
    launch_release
    pipeline_wait
    : >"$WORK/stopped"
    start_wind_down
    WOUND_DOWN=1
}

start_save() {
    launch_report
    if pipeline_explain; then
        [ "$SAMPLES" != 0 ] || { KEEP_WORK= && die "nothing was recorded" "$(recorder_advice)"; }
        die "the recording failed, and what it had is kept in '$WORK'" \
            "run 'collect finish $(quoted "$NAME")' to build an archive from that"
    fi
    if finish_archive; then
        KEEP_WORK=
    elif [ "$SAMPLES" = 0 ]; then
        KEEP_WORK=
        exit 1
    else
        finish_die_keeping
    fi
}

start_run() {
    WOKEN='' DOTNET_BEGUN='' WOUND_DOWN='' KEEP_WORK='' STOP_SIGNAL='' WORK=''
    trap start_on_exit EXIT
    start_trap_early_signals
    # A reader of our messages that has gone must not cost the recording.
    trap '' PIPE
    [ -z "$DETACHED" ] || state_own "$DETACHED"
    start_check_target "$@"
    if [ -n "$DOTNET_EVENTS" ]; then
        load dotnet
        dotnet_check_events "$DOTNET_EVENTS" || exit 2
    fi
    place_make_work
    start_prepare "$@"
    start_record
    start_save
}

verb_start() {
    start_check_proc
    start_claim_signals "$@"
    options_read "$@"
    place_choose_name
    place_check_output
    if [ -n "$DETACH" ] && [ -z "$DETACHED" ]; then
        load detach
        detach_run "$@"
    else
        shift "$OPTIONS_TAKEN"
        start_run "$@"
    fi
}
