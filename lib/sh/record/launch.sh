# A launched command: held until the recorder runs, and ended with the recording.
# shellcheck disable=SC2034 # start.sh and its parts read LAUNCHED and LAUNCH_LOGS

LAUNCHED='' LAUNCH_LOGS='' LAUNCH_PROGRAM='' launch_pid='' launch_released='' launch_status=''

launch_job() {
    # A background job would read /dev/null.
    exec <&8 8<&-
    # A detached driver's own stderr is a file; the caller's waits on descriptor 7.
    [ -z "$DETACHED" ] || exec 2>&7 7>&-
    [ -z "$DOTNET_EVENTS" ] || set -- --set "$(dotnet_variables)" "$@"
    [ -z "$EVENTS_ONLY" ] || set -- --no-symbols "$@"
    exec "$BIN/perflaunch" --environment-of $$ --ignore "$IGNORED_SIGNALS" \
        --hold 9 "$@"
}

# launch_hold COMMAND [ARG]...: makes the process that will become it the target.
launch_hold() {
    pipeline_make_fifos
    pipeline_open_answer
    exec 6<&8
    pipeline_remove_fifos
    { command exec 8<&0; } 2>/dev/null || exec 8</dev/null
    launch_job -- "$@" 6<&- &
    launch_pid=$! LAUNCHED=1 LAUNCH_PROGRAM=$1
    target_take --pid "$launch_pid"
    exec 8<&- 9>&-
    [ -z "$DETACHED" ] || exec 7>&- >/dev/null </dev/null
    read -r launch_answer LAUNCH_LOGS <&6
    exec 6<&-
    [ "$launch_answer" = held ] || die "cannot start $TARGET_NAME"
}

launch_release() {
    [ -n "$launch_pid" ] || return 0
    launch_released=1
    kill -USR1 "$launch_pid" 2>/dev/null
}

launch_has_ended_within() {
    "$BIN/procwait" --pid "$launch_pid" --duration "$1"
}

# Runtimes flush their symbol logs as they exit, so this comes before the stages drain.
launch_end() {
    [ -n "$launch_pid" ] || return 0
    [ -n "$launch_released" ] || kill -KILL "$launch_pid" 2>/dev/null
    # A Ctrl-C has reached the command as well: let it answer that first.
    if [ "$STOP_SIGNAL" != INT ] || ! launch_has_ended_within 1; then
        kill -TERM "$launch_pid" 2>/dev/null
    fi
    if launch_has_ended_within 3; then
        wait "$launch_pid" 2>/dev/null
        launch_status=$(describe_status $?)
    else
        launch_status="did not end on SIGTERM, and runs on as pid $launch_pid"
    fi
    launch_pid=
}

# The collector ran out of room, which is no reason to end the command: it gets the rest of its time.
launch_see_out() {
    [ -n "$launch_pid" ] || return 0
    say "the command $TARGET_NAME runs on, unrecorded; Ctrl-C ends it"
    trap : INT TERM HUP
    "$BIN/procwait" --pid "$launch_pid" ${DURATION:+--duration "$DURATION"} &
    wait $! || kill $! 2>/dev/null
    trap '' INT TERM HUP
    launch_end
    launch_report
}

launch_report() {
    [ -z "$launch_status" ] || say "the command $TARGET_NAME $launch_status"
}
