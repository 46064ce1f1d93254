# Runs `collect start` as a user at a terminal would. Load it after common.
# shellcheck disable=SC2034 # the suites read these

# COLLECT_WITH=(busybox ash) or the like runs the driver through another program.
COLLECT_WITH=()

is_recording() {
    grep -qs '^recording' "$COLLECT_LOG" || is_gone "$COLLECT_PID"
}

# start_recording ARG...: returns at the `recording` line. Sets COLLECT_PID, which is also its
# process group, and COLLECT_LOG, its stderr. It leaves PID as it was.
start_recording() {
    local PID
    COLLECT_LOG=$(mktemp "$PWD/collect.XXXXXX.err")
    spawn "${COLLECT_WITH[@]}" "$ROOT/bin/collect" "${COLLECT_VERB:-start}" "$@" 2>"$COLLECT_LOG"
    COLLECT_PID=$PID
    wait_until is_recording || return
    grep -q '^recording' "$COLLECT_LOG" || fail "it did not record: $(<"$COLLECT_LOG")"
}

# await_recording: waits for it to end. Sets COLLECT_STATUS, and COLLECT_SAID to its stderr.
await_recording() {
    wait_until is_gone "$COLLECT_PID" || fail "$(<"$COLLECT_LOG")" || return
    COLLECT_STATUS=0
    wait "$COLLECT_PID" || COLLECT_STATUS=$?
    COLLECT_SAID=$(<"$COLLECT_LOG")
}

was_saved() {
    if [ "$COLLECT_STATUS" != 0 ] || ! grep -q '^saved' "$COLLECT_LOG"; then
        fail "not saved, status $COLLECT_STATUS: $COLLECT_SAID"
    fi
}

# stop_recording [SIGNAL]: Ctrl-C to its group; fails unless the archive was saved.
stop_recording() {
    kill "-${1:-INT}" -- "-$COLLECT_PID"
    await_recording && was_saved
}

# record_pid NAME PID CPU_MS [OPTION]...: NAME.trace.zip, of that much processor time.
record_pid() {
    start_recording "$1" --pid "$2" "${@:4}" && wait_for_cpu "$2" "$3" && stop_recording INT
}

# fold NAME [OPTION]...: writes NAME.folded from NAME.trace.zip.
fold() {
    collect view "$1.trace.zip" --format folded "${@:2}" >"$1.folded"
}

# verdict NAME JQ_FILTER
verdict() {
    collect check "$1.trace.zip" --json | jq -r "$2"
}

# is_good NAME POINTS: the 75/25 split within that many points, and 95% of samples named.
is_good() {
    fold "$1" && hot_split "$1.folded" "$2" && between 95 "$(verdict "$1" .named_percent)" 100
}

# session_members SID: the living processes of a session, such as a recording's.
session_members() {
    ps -e -o sid=,stat=,pid=,args= | awk -v session="$1" '$1 == session && $2 !~ /^Z/'
}

has_no_members() { [ -z "$(session_members "$1")" ]; }

# The last recording left no process, no FIFO and no working folder.
left_nothing() {
    has_no_members "$COLLECT_PID" || fail "still running: $(session_members "$COLLECT_PID")" || return
    local left
    # A .NET workload has FIFOs of its own.
    left=$(find . -type p ! -name 'clr-debug-pipe-*' -o -name '*.partial')
    [ -z "$left" ] || fail "left behind: $left"
}

# stage_pid TOOL: the process of that stage of the last recording.
stage_pid() {
    ps -o pid=,comm= --ppid "$COLLECT_PID" | awk -v tool="$1" '$2 == tool { print $1 }'
}
