# The flight recorder: its options, its triggers, and what is done with each archive.
#   rectrigger | flight_follow | flight_hand_over
# The last archive of a series is saved as any recording is, after the stop.
# shellcheck disable=SC2034 # start.sh and its parts read these

FLIGHT_HOLD='' # how much the spool must hold
flight_keep='' flight_triggers='' flight_after='' flight_repeat='' flight_command='' flight_pid=''

# flight_take OPTION: with $VALUE.
flight_take() {
    case $1 in
    --on-save) flight_command=$VALUE && return ;;
    --keep | --after) [ "$1:$VALUE" = --after:0 ] || options_check_duration ;;
    *)
        flight_why=$("$BIN/rectrigger" "$1" "$VALUE" --help 2>&1 >/dev/null) || {
            flight_why=${flight_why%%"$NEWLINE"*}
            [ "$1" = --trigger ] || flight_why="'$VALUE' is not a count such as 3, or 'forever'"
            misuse "${flight_why#rectrigger: }"
        }
        ;;
    esac
    case $1 in
    --keep) flight_keep=$VALUE ;;
    --after) flight_after=$VALUE ;;
    --repeat) flight_repeat=$VALUE ;;
    --trigger) flight_triggers="$flight_triggers --trigger=$(printf %s "$VALUE" | tr -d '[:space:]')" ;;
    esac
}

flight_is_series() {
    [ "${flight_repeat:-1}" != 1 ]
}

flight_check_options() {
    [ -n "$flight_triggers" ] || [ -z "$flight_after$flight_repeat" ] ||
        misuse "--after and --repeat need a trigger, such as '--trigger cpu=80'"
    [ -z "$flight_triggers" ] || flight_keep=${flight_keep:-30s}
    if [ "$OUTPUT" = - ] && { flight_is_series || [ -n "$flight_command" ]; }; then
        misuse "'--output -' cannot go with --repeat or --on-save, which need files"
    fi
    [ -n "$flight_keep" ] || return 0
    [ -z "$COUNT$DOTNET_EVENTS$EVENTS_ONLY" ] ||
        misuse "--keep holds only samples, and cannot go with --count or .NET events"
    NO_DOTNET=1
}

# Prints an x for each process that it adds.
flight_jobs() {
    echo "${flight_triggers:+xxx}"
}

flight_triggers_run() {
    # shellcheck disable=SC2086 # several options, with no pattern among them
    with_target "$@" $flight_triggers --keep "$flight_keep" --after "${flight_after:-5}" \
        --repeat "${flight_repeat:-1}"
}

# Before the stages start.
flight_prepare() {
    [ -n "$flight_keep" ] || return 0
    FLIGHT_HOLD=$flight_keep
    [ -z "$flight_triggers" ] || FLIGHT_HOLD=$(flight_triggers_run "$BIN/rectrigger" --check) || exit 1
    export PERFPIPE_KEEP="$FLIGHT_HOLD"
    printf '%s\n' "$flight_keep" >"$WORK/keep"
    ! flight_is_series || : >"$WORK/series"
}

# For the `recording` line.
flight_describe() {
    case $flight_keep in
    '') return ;;
    *[0-9.]) printf 'keeping the last %s s' "$flight_keep" ;;
    *) printf 'keeping the last %s' "$flight_keep" ;;
    esac
    [ -z "$flight_triggers" ] || printf ', to save at%s' "$(echo "$flight_triggers" | sed 's/--trigger=//; s/--trigger=/or /g')"
    printf '; '
}

flight_watch() {
    exec 9>&-
    trap '' INT TERM HUP
    flight_triggers_run exec "$BIN/rectrigger" --or "$RECORDER_PID"
}

# flight_save END: an archive before the last. Prints its path.
flight_save() {
    [ "$flight_fired" != "${flight_repeat:-1}" ] && [ ! -e "$WORK/stopped" ] || return
    snapshot_timed_name "$flight_series"
    (snapshot_save "$WORK/fired" "$1") >/dev/null
    [ ! -e "$OUTPUT" ] || printf '%s\n' "$OUTPUT"
    # With no room to save beside the recording, it stops for this one. An idle stretch is no loss.
    [ -e "$OUTPUT" ] || "$BIN/recbudget" --saving >/dev/null 2>&1 || return
    rm -f "$WORK/fired"
}

flight_follow() {
    exec 9>&-
    trap '' INT TERM HUP
    read -r flight_self _ </proc/self/stat
    state_own "$WORK" follower "$flight_self"
    flight_series=$OUTPUT flight_fired=0
    while IFS=$TAB read -r flight_key flight_values; do
        if [ "$flight_key" = fired ]; then
            printf '%s\n' "$flight_values" >"$WORK/fired"
            flight_fired=$((flight_fired + 1))
            say "triggered: ${flight_values##*"$TAB"}"
        elif ! flight_save "$flight_values"; then
            [ -e "$WORK/stopped" ] || watch_interrupt
            return
        fi
    done
}

# flight_run_command ARCHIVE: the path is an argument, and never a part of the command's text.
flight_run_command() {
    [ -n "$flight_command" ] || return 0
    place_absolute "$1"
    if [ -f "$flight_command" ] && [ -x "$flight_command" ]; then
        set -- "$ABSOLUTE" && place_absolute "$flight_command" && set -- "$ABSOLUTE" "$1"
    else
        set -- /bin/sh -c "$flight_command \"\$1\"" sh "$ABSOLUTE"
    fi
    "$BIN/perflaunch" --no-symbols --environment-of $$ --ignore "$IGNORED_SIGNALS" -- "$@" </dev/null ||
        say "warning: the command of --on-save $(describe_status $?)"
}

# One at a time, and apart from the saving, so that a slow command costs no archive.
flight_hand_over() {
    exec 9>&-
    trap '' INT TERM HUP
    while IFS= read -r flight_archive; do
        flight_run_command "$flight_archive"
    done
}

flight_begin() {
    [ -n "$flight_triggers" ] || return 0
    flight_watch | flight_follow | flight_hand_over &
    flight_pid=$!
}

# After the recorder has ended.
flight_end() {
    ! state_alive "$WORK" follower || "$BIN/procwait" --pid "$STATE_PID"
    snapshot_await_all
    ! flight_is_series || snapshot_timed_name "$OUTPUT"
}

# flight_see_out [ARCHIVE]: returns when every archive has had its command.
flight_see_out() {
    [ -z "$flight_pid" ] || wait "$flight_pid"
    [ $# = 0 ] || flight_run_command "$1"
}
