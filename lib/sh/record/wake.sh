# Keeps the target's JIT runtimes listing their code while a recording runs.
# jitwake has a session of its own, so it outlives a killed driver for long enough to clear up.

WAKE_PID=
WAKE_LINES_SHOWN=0

# With no target, waking reaches every process of the machine, unless a pid namespace confines it.
wake_is_wanted() {
    case $WAKE in
    yes) return 0 ;;
    no) return 1 ;;
    esac
    target_is_given || in_pid_namespace
}

wake_show_messages() {
    wake_line_number=0
    while IFS= read -r wake_line; do
        wake_line_number=$((wake_line_number + 1))
        [ "$wake_line_number" -gt "$WAKE_LINES_SHOWN" ] || continue
        WAKE_LINES_SHOWN=$wake_line_number
        wake_line=${wake_line#jitwake: }
        say "${wake_line#note: }"
    done <"$WORK/logs/jitwake"
}

wake_begin() {
    set -- --while $$ --ready 3 --store "$STORE"
    [ -z "$LAUNCHED" ] || set -- "$@" --launched
    [ -z "${WAKE_MAX_LOG-}" ] || set -- "$@" --max-log "$WAKE_MAX_LOG"
    [ -z "${WAKE_SNAPSHOTS-}" ] || [ "$WAKE" = yes ] || set -- "$@" --read
    if ! wake_is_wanted; then
        [ -n "$LAUNCHED" ] || return 0
        set -- "$@" --no-wake
    fi
    mkfifo "$WORK/awake" || return 0
    with_target exec "$BIN/perflaunch" --no-symbols --session "$BIN/jitwake" "$@" \
        3>"$WORK/awake" >"$WORK/woken" 2>"$WORK/logs/jitwake" 6>&- 7>&- 8>&- 9>&- &
    WAKE_PID=$!
    read -r _ <"$WORK/awake"
    rm -f "$WORK/awake"
    wake_show_messages
}

# Prints the pids whose logs jitwake has claimed.
wake_list() {
    while read -r wake_pid _; do
        echo "$wake_pid"
    done <"$WORK/woken"
}

# A map that is a snapshot is taken once more.
wake_stopping() {
    [ -n "$WAKE_PID" ] && [ -s "$WORK/woken" ] || return 0
    wake_show_messages
    wake_is_wanted || return 0
    # shellcheck disable=SC2046 # several pids
    "$BIN/jitwake" --refresh $(wake_list) 2>"$WORK/logs/jitwake-refresh"
    return 0
}

wake_end() {
    [ -n "$WAKE_PID" ] || return 0
    kill "$WAKE_PID" 2>/dev/null
    wait "$WAKE_PID" 2>/dev/null
    # A jitwake that was killed has cleared nothing up.
    [ $? -lt 128 ] || wake_recover
    WAKE_PID=
    [ ! -e "$WORK/logs/jitwake" ] || wake_show_messages
}

wake_recover() {
    [ -s "$WORK/woken" ] || return 0
    # shellcheck disable=SC2046 # several pids
    "$BIN/jitwake" --off $(wake_list) 2>/dev/null
    return 0
}
