# From a recording's folder to its archive: the end of `collect start`, and `collect finish`.
# It reads only that folder and changes nothing that a second run would need.
# shellcheck disable=SC2034 # archive.sh reads EVENTS_ONLY

load record/archive

finish_write_log() {
    echo "collect (perfpipe) $VERSION"
    [ ! -s "$WORK/command" ] || cat "$WORK/command"
    for finish_log in "$WORK"/logs/* "$PERFPIPE_NOTES"; do
        [ -s "$finish_log" ] || continue
        printf '\n== %s\n' "${finish_log##*/}"
        cat "$finish_log"
    done
}

# Sets finish_stream to the stretch that is to be saved. A snapshot sets FINISH_GROWING, and
# FINISH_UNTIL if its stretch has an end.
finish_trim() {
    finish_stream=$WORK/spool
    if { IFS=$TAB read -r finish_from finish_trigger <"$WORK/fired"; } 2>/dev/null; then
        set -- --from "$finish_from" ${FINISH_UNTIL:+--until "$FINISH_UNTIL"}
        note_fact trigger "$(echo "$finish_trigger" | tr '\t' ' ')"
    elif { read -r finish_keep <"$WORK/keep"; } 2>/dev/null; then
        set -- --last "$finish_keep"
    elif [ -z "${FINISH_GROWING-}" ]; then
        return 0
    fi
    if finish_short=$(grep "^fact${TAB}keep-shortened" "$PERFPIPE_NOTES"); then
        note_problem "${finish_short##*"$TAB"}" 'there was not always room for all that --keep asks for' \
            'raise --max-size, free some space, or lower --rate'
    fi
    finish_stream=$WORK/window
    "$BIN/perftrim" --store "$STORE" "$@" "$WORK/spool" >"$finish_stream"
}

# Only names tell a lock from a wait for work, so this comes last. A holder's frames move to the
# time of the wait, where their code must be named again.
finish_locks() {
    grep -qs "^fact${TAB}locks$TAB" "$PERFPIPE_NOTES" || return 0
    "$BIN/locktime" --store "$STORE" "$WORK/named" >"$WORK/window" &&
        PERFPIPE_NOTES=/dev/null "$BIN/jitmapmerge" --resolve --newest --store "$STORE" "$WORK/window" \
            >"$WORK/named"
}

# What is held depends on the stretch, so it is worked out only now. That may drop the first sample,
# by which a capture is found.
finish_settle_memory() {
    finish_newest=
    [ -e "$WORK/memory" ] || return 0
    finish_newest=1
    "$BIN/memheld" "$finish_stream" >"$WORK/settled" && finish_stream=$WORK/settled
}

finish_resolve() {
    if [ -n "$EVENTS_ONLY" ]; then
        : >"$WORK/named"
        return
    fi
    { finish_trim && finish_settle_memory &&
        "$BIN/jitmapmerge" --resolve ${finish_newest:+--newest} --store "$STORE" "$finish_stream" \
            >"$WORK/named" &&
        finish_locks; } 2>"$WORK/logs/resolve"
    finish_status=$?
    rm -f "$WORK/window" "$WORK/settled"
    [ "$finish_status" = 0 ] || cat "$WORK/logs/resolve" >&2
    return "$finish_status"
}

# Writes $OUTPUT and prints the `saved` line, or prints the cause and fails.
finish_archive() {
    if [ "$OUTPUT" != - ] && [ -z "$FORCE" ] && [ -e "$OUTPUT" ]; then
        say "'$OUTPUT' has appeared since the recording began"
        return 1
    fi
    trap '' INT TERM HUP
    budget_run finish_write
}

finish_write() {
    finish_resolve && finish_write_log >"$WORK/extras/collect.log" || return 1
    archive_write "$NAME" "$WORK/named" "$STORE" "$PERFPIPE_NOTES" "$WORK/extras" "$OUTPUT"
}

finish_die_keeping() {
    rm -f "$WORK/named"
    die "no archive was written; the recording is kept in '$WORK'" \
        "run 'collect finish $(quoted "$NAME")', with '--output FILE' to save it elsewhere"
}

finish_read_options() {
    NAME='' OUTPUT='' FORCE=''
    while [ $# -gt 0 ]; do
        TAKEN=1
        case $1 in
        -o | --output | --output=*) option_value "$@" && OUTPUT=$VALUE ;;
        --force) FORCE=1 ;;
        -*) misuse "unknown option '$1'" ;;
        *)
            [ -z "$NAME" ] || misuse "unexpected argument '$1'"
            NAME=$1
            ;;
        esac
        shift "$TAKEN"
    done
    [ "$OUTPUT" != - ] || [ ! -t 1 ] || misuse "an archive is not written to a terminal"
}

# Nothing in the folder is read until it is known to be ours, and to stay so.
finish_check_owner() {
    # shellcheck disable=SC3067 # dash and busybox have -O
    [ -O "$finish_folder" ] || { WORK=$finish_folder && finish_as_owner; }
    [ "$(id -u)" = 0 ] || return 0
    place_is_guarded "$finish_folder" ||
        die "cannot work in '$finish_folder': another user could swap its files" \
            "move it to a folder that only root can write, and give its new path"
    finish_folder=$PLACE_REAL
}

# Sets WORK, and NAME to the name that the recording was given.
finish_find() {
    finish_stem=${NAME%/}
    finish_stem=${finish_stem%.trace.zip}
    finish_stem=${finish_stem%.trace.partial}
    place_absolute "$finish_stem.trace.partial"
    finish_folder=$ABSOLUTE
    if state_open && [ ! -d "$finish_folder" ]; then
        finish_folder=$(readlink "$STATE/${finish_stem##*/}.partial")
    fi
    [ ! -d "$finish_folder" ] || finish_check_owner
    { IFS= read -r finish_name <"$finish_folder/name"; } 2>/dev/null ||
        die "there is no interrupted recording named '$NAME'" \
            "see 'collect status', or give the path of its .trace.partial folder"
    NAME=$finish_name
    place_use "$finish_folder"
}

# The archive goes where it was meant to, or beside a folder that has been moved.
finish_choose_output() {
    [ -z "$OUTPUT" ] || return 0
    IFS= read -r OUTPUT <"$WORK/output" || OUTPUT=
    [ -d "${OUTPUT%/*}/" ] && [ -n "$OUTPUT" ] || OUTPUT=${WORK%/*}/$NAME.trace.zip
    [ ! -e "$WORK/force" ] || FORCE=1
    OUTPUT=${OUTPUT#"$PWD"/}
}

# Whether an earlier attempt wrote $OUTPUT, and was killed before it could clear up.
finish_owns_output() {
    [ -f "$OUTPUT" ] && finish_id=$(grep '^fact.id.' "$PERFPIPE_NOTES") || return
    rm -rf "$WORK/earlier"
    "$BIN/tracezip" unpack --lean -- "$OUTPUT" "$WORK/earlier" >/dev/null 2>&1 &&
        "$BIN/tracezip" notes "$WORK/earlier" | grep -qxF "$finish_id"
}

# All in another user's folder is that user's to choose, links too, so it gets no more than their
# rights. Only an --output that was given here is written with ours.
finish_as_owner() {
    [ "$(id -u)" = 0 ] || die "the recording '$NAME' belongs to another user" "run this as that user"
    set -- "$BIN/perflaunch" --no-symbols --as-owner-of "$WORK" "$BIN/collect" finish "$WORK"
    [ -n "$OUTPUT" ] || exec "$@" ${FORCE:+--force}
    [ "$OUTPUT" != - ] || exec "$@" --output -
    place_check_output
    # Made and opened in one step, since that user may be able to put a link in its place.
    finish_part=$(mktemp -u "$(place_output_folder)/.partial-XXXXXX") || exit 1
    (umask 077 && set -C && exec "$@" --output - >"$finish_part") &&
        mv -fT -- "$finish_part" "$OUTPUT" && exit 0
    rm -f -- "$finish_part"
    exit 1
}

verb_finish() {
    load record/budget
    load record/place
    load record/state
    finish_read_options "$@"
    [ -n "$NAME" ] || misuse "give the NAME of the recording: 'collect status' lists them"
    finish_find
    ! state_alive "$WORK" || die "the recording '$NAME' is still at work, as pid $STATE_PID" \
        "end it with 'collect stop $(quoted "$NAME")'"
    [ -w "$WORK" ] || die "cannot write in '$WORK'" "copy that folder to a place where you can"
    finish_choose_output
    ! finish_owns_output || FORCE=1
    place_check_output
    budget_make --saving
    budget_volunteer
    state_own "$WORK"
    # After the driver alone was killed, the stages drain by themselves.
    ! state_alive "$WORK" spooler || "$BIN/procwait" --pid "$STATE_PID" --duration 30 ||
        die "the recording '$NAME' is still being written, by pid $STATE_PID" "end that process"
    rm -f "$WORK/ballast"
    load record/wake
    wake_recover
    EVENTS_ONLY=
    [ ! -e "$WORK/events-only" ] || EVENTS_ONLY=1
    [ -s "$WORK/spool" ] || [ -n "$EVENTS_ONLY" ] ||
        die "the recording '$NAME' ended before it held anything" "remove '$WORK', and record again"
    if [ ! -e "$WORK/stopped" ]; then
        note_problem interrupted 'the recording was killed, so its last second may be missing' \
            "stop a recording with Ctrl-C, SIGTERM or 'collect stop'"
        : >"$WORK/stopped"
    fi
    finish_archive || {
        [ $? != "$ARCHIVE_EMPTY" ] ||
            die "the recording '$NAME' has nothing to save" "remove '$WORK', and record again"
        finish_die_keeping
    }
    if [ -n "$STATE" ] && ! state_alive "$STATE/$NAME.detached"; then
        rm -rf "$STATE/$NAME.detached"
    fi
    place_remove_work
}
