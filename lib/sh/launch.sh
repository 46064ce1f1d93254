# A launched command: held until the recorder runs, and ended with the recording.
# shellcheck disable=SC2034 # start.sh and its parts read LAUNCHED and LAUNCH_LOGS

LAUNCHED='' LAUNCH_LOGS='' launch_pid='' launch_released='' launch_status=''

launch_job() {
    # A background job would read /dev/null.
    exec <&8 8<&-
    # A detached driver's own stderr is a file; the caller's waits on descriptor 7.
    [ -z "$DETACHED" ] || exec 2>&7 7>&-
    [ -z "$DOTNET_EVENTS" ] || dotnet_launch_env
    [ -z "$EVENTS_ONLY" ] || set -- --no-symbols "$@"
    exec "$BIN/perflaunch" --keep DOTNET_ --environment-of $$ --ignore "$IGNORED_SIGNALS" \
        --hold 9 "$@"
}

# launch_hold COMMAND [ARG]...: sets PIDS to the process that will become it.
launch_hold() {
    pipeline_make_fifos
    # shellcheck disable=SC2094 # a FIFO, opened so that neither end waits for the other
    exec 9<>"$pipeline_fifos/ready" 6<"$pipeline_fifos/ready"
    pipeline_remove_fifos
    { command exec 8<&0; } 2>/dev/null || exec 8</dev/null
    launch_job -- "$@" 6<&- &
    launch_pid=$! PIDS=$! LAUNCHED=1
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

launch_report() {
    [ -z "$LAUNCHED" ] || say "the command $TARGET_NAME $launch_status"
}
