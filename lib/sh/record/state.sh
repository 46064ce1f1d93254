# The user's list of recordings, so that stop, status and finish find one from any folder.
#   NAME.partial    a link to a recording's folder
#   NAME.detached/  a detached recording: its driver, its messages and at last its status
# shellcheck disable=SC2034 # the verbs read these

STATE=

# Not $TMPDIR, which differs between the shells of one user.
state_root_path() {
    if [ -n "${PERFPIPE_STATE-}" ]; then
        printf '%s\n' "$PERFPIPE_STATE"
    elif [ -w /tmp ]; then
        echo "/tmp/perfpipe-$(id -u)"
    else
        echo "/dev/shm/perfpipe-$(id -u)"
    fi
}

# state_open [make]: sets STATE, and fails unless that is a folder of our own.
state_open() {
    STATE=$(state_root_path)
    [ $# = 0 ] || [ -d "$STATE" ] || (umask 077 && mkdir -p "$STATE") 2>/dev/null
    # shellcheck disable=SC3067 # dash and busybox have -O
    [ -d "$STATE" ] && [ -O "$STATE" ] && { [ ! -L "$STATE" ] || [ -n "${PERFPIPE_STATE-}" ]; }
}

# state_started PID: sets state_start to its start time; fails if it has ended.
state_started() {
    state_start=$("$BIN/procwait" --pid "$1" --start-time 2>/dev/null) && [ -n "$state_start" ]
}

# state_own FOLDER [FILE PID]: writes down which process works there. A pid alone could be reused.
state_own() {
    state_started "${3:-$$}" && echo "${3:-$$} $state_start" >"$1/${2:-driver}"
}

# state_alive FOLDER [FILE]: whether that process still runs. Sets STATE_PID.
state_alive() {
    { read -r STATE_PID state_ticks <"$1/${2:-driver}"; } 2>/dev/null || return
    state_started "$STATE_PID" && [ "$state_start" = "$state_ticks" ]
}

# The link is a convenience: a recording goes on without it.
state_link() {
    ! state_open make || ln -sfn "$WORK" "$STATE/$NAME.partial" 2>/dev/null || true
}

state_unlink() {
    [ -n "$STATE" ] || return 0
    [ "$(readlink "$STATE/$NAME.partial")" != "$WORK" ] || rm -f "$STATE/$NAME.partial"
}
