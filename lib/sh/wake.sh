# Keeps the target's JIT runtimes listing their code while a recording runs.
# The keeper has a session of its own, so it outlives a killed driver for long enough to clear up.

WAKE_KEEPER=
WAKE_LINES_SHOWN=0

# With no target, waking reaches every process of the machine, unless a pid namespace confines it.
wake_is_wanted() {
    case $WAKE in
    yes) return 0 ;;
    no) return 1 ;;
    esac
    [ -n "$PIDS$CGROUP" ] || in_pid_namespace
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
    if ! wake_is_wanted; then
        [ -n "$LAUNCHED" ] || return 0
        set -- "$@" --no-wake
    fi
    mkfifo "$WORK/awake" || return 0
    # Not with_target, whose subshell would stand between us and the keeper.
    "$BIN/perflaunch" --no-symbols --session "$BIN/jitwake" "$@" \
        ${PIDS:+--pid "$PIDS"} ${CGROUP:+--cgroup "$CGROUP"} \
        3>"$WORK/awake" >"$WORK/woken" 2>"$WORK/logs/jitwake" 6>&- 7>&- 8>&- 9>&- &
    WAKE_KEEPER=$!
    read -r _ <"$WORK/awake"
    rm -f "$WORK/awake"
    wake_show_messages
}

# wake_list [RUNTIME]: the pids that the keeper took charge of.
wake_list() {
    while read -r wake_pid wake_runtime; do
        [ "${1:-$wake_runtime}" != "$wake_runtime" ] || echo "$wake_pid"
    done <"$WORK/woken"
}

# A JVM's map is a snapshot, so it is taken once more.
wake_stopping() {
    [ -n "$WAKE_KEEPER" ] && [ -s "$WORK/woken" ] || return 0
    wake_show_messages
    wake_is_wanted || return 0
    wake_pids=$(wake_list java)
    # shellcheck disable=SC2086 # several pids
    [ -z "$wake_pids" ] || "$BIN/jitwake" --refresh $wake_pids 2>"$WORK/logs/jitwake-refresh"
    return 0
}

wake_end() {
    [ -n "$WAKE_KEEPER" ] || return 0
    kill "$WAKE_KEEPER" 2>/dev/null
    wait "$WAKE_KEEPER" 2>/dev/null
    # A keeper that was killed has cleared nothing up.
    [ $? -lt 128 ] || wake_recover
    WAKE_KEEPER=
    [ ! -e "$WORK/logs/jitwake" ] || wake_show_messages
}

wake_recover() {
    [ -s "$WORK/woken" ] || return 0
    # shellcheck disable=SC2046 # several pids
    "$BIN/jitwake" --off $(wake_list) 2>/dev/null
    return 0
}
