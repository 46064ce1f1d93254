# An archive of a recording that runs on. Its folder is cloned by hard links, so the stages may go
# on appending to their files, and replacing them, while the clone is saved.
# shellcheck disable=SC2034 # finish.sh reads these

# How long a sample may be on its way to the spool.
SNAPSHOT_LATENCY=0.4

# snapshot_timed_name FILE: sets OUTPUT to that name with the time in it.
snapshot_timed_name() {
    snapshot_stem=${1%.zip}
    snapshot_stem=${snapshot_stem%.trace}-$(date +%Y%m%d-%H%M%S)
    OUTPUT=$snapshot_stem.trace.zip snapshot_count=1
    while [ -e "$OUTPUT" ]; do
        snapshot_count=$((snapshot_count + 1))
        OUTPUT=${snapshot_stem}_$snapshot_count.trace.zip
    done
}

# The spool comes first, so that the store has the names of all that is in it.
snapshot_clone() {
    ln "$WORK/spool" "$1/spool" 2>/dev/null || cp "$WORK/spool" "$1/spool" || return
    for snapshot_part in "$WORK"/*; do
        case ${snapshot_part##*/} in
        spool* | snapshot.* | fifos.* | ballast | driver | fired) ;;
        notes | logs | extras) cp -R "$snapshot_part" "$1/" || return ;;
        # A file that went away meanwhile is one that no sample needed.
        *) cp -Rl "$snapshot_part" "$1/" || cp -Rn "$snapshot_part" "$1/" ;;
        esac 2>/dev/null
    done
    [ -d "$1/store" ]
}

# snapshot_save [FIRED END]: writes $OUTPUT. Run it in a subshell, or last.
snapshot_save() {
    "$BIN/procwait" --pid $$ --duration "$SNAPSHOT_LATENCY"
    budget_make --saving
    budget_volunteer
    trap '' INT TERM HUP
    snapshot_folder=$(mktemp -d "$WORK/snapshot.XXXXXX") || exit 1
    trap 'rm -rf "$snapshot_folder"' EXIT
    read -r snapshot_pid _ </proc/self/stat
    state_own "$snapshot_folder" driver "$snapshot_pid"
    snapshot_clone "$snapshot_folder" ||
        die "cannot copy the recording in '$WORK'" "free some space there"
    [ $# = 0 ] || cp "$1" "$snapshot_folder/fired"
    place_use "$snapshot_folder"
    EVENTS_ONLY='' FINISH_GROWING=1 FINISH_UNTIL=${2-}
    finish_archive || return 1
}

# Waits for those that are being saved, and clears away those that were killed.
snapshot_await_all() {
    for snapshot_other in "$WORK"/snapshot.*; do
        ! state_alive "$snapshot_other" || "$BIN/procwait" --pid "$STATE_PID"
        [ ! -e "$snapshot_other/driver" ] || rm -rf "$snapshot_other"
    done
}
