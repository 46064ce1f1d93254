# collect start --detach: runs the driver again in a session of its own, and returns when it
# records. Its messages wait in the list of recordings for `collect stop`.

detach_make_folder() {
    state_open make || die "cannot keep the list of recordings in '$STATE'" \
        "set PERFPIPE_STATE to a folder of your own"
    detach_folder=$STATE/$NAME.detached
    ! state_alive "$detach_folder" ||
        die "a recording named '$NAME' is running already, as pid $STATE_PID" \
            "choose another name, or run 'collect stop $(quoted "$NAME")'"
    [ ! -e "$detach_folder/driver" ] || rm -rf "$detach_folder"
    mkdir "$detach_folder" 2>/dev/null ||
        die "a recording named '$NAME' is starting" "choose another name, or remove '$detach_folder'"
    state_own "$detach_folder"
    place_absolute "$OUTPUT"
    printf '%s\n' "$ABSOLUTE" >"$detach_folder/output"
}

detach_job() {
    exec "$BIN/perflaunch" --session --no-symbols --ignore 0 --environment-of $$ \
        "$BIN/collect" "$VERB" "--ignored-signals=$IGNORED_SIGNALS" \
        "--detached-in=$detach_folder" "$@"
}

# detach_run ARGUMENT...: the arguments of `collect start`.
detach_run() {
    detach_make_folder
    if [ $# -gt "$OPTIONS_TAKEN" ]; then
        # A launched command keeps the caller's three streams.
        { command exec 8<&0; } 2>/dev/null || exec 8</dev/null
        detach_job "$@" <&8 8<&- 7>&2 2>"$detach_folder/opening" &
    else
        detach_job "$@" >/dev/null 2>"$detach_folder/opening" &
    fi
    detach_pid=$!
    trap 'kill -TERM "$detach_pid"' INT TERM HUP
    until [ -e "$detach_folder/messages" ]; do
        "$BIN/procwait" --pid "$detach_pid" --duration 0.01 && break
    done
    cat "$detach_folder/opening" >&2
    [ ! -e "$detach_folder/messages" ] || return 0
    rm -rf "$detach_folder"
    wait "$detach_pid"
    [ $? != 2 ] || exit 2
    exit 1
}
