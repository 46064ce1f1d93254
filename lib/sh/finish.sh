# From a recording's folder to its archive: the end of `collect start`, and `collect finish`.
# It reads only that folder and changes nothing that a second run would need.
# shellcheck disable=SC2034 # archive.sh reads EVENTS_ONLY

load archive

finish_write_log() {
    echo "collect (perfpipe) $VERSION"
    [ ! -s "$WORK/command" ] || cat "$WORK/command"
    for finish_log in "$WORK"/logs/* "$PERFPIPE_NOTES"; do
        [ -s "$finish_log" ] || continue
        printf '\n== %s\n' "${finish_log##*/}"
        cat "$finish_log"
    done
}

finish_resolve() {
    if [ -n "$EVENTS_ONLY" ]; then
        : >"$WORK/named"
    elif ! "$BIN/jitmapmerge" --resolve --store "$STORE" "$WORK/spool" \
        >"$WORK/named" 2>"$WORK/logs/resolve"; then
        cat "$WORK/logs/resolve" >&2
        return 1
    fi
}

# Writes $OUTPUT and prints the `saved` line, or prints the cause and fails.
finish_archive() {
    if [ "$OUTPUT" != - ] && [ -z "$FORCE" ] && [ -e "$OUTPUT" ]; then
        say "'$OUTPUT' has appeared since the recording began"
        return 1
    fi
    finish_resolve && finish_write_log >"$WORK/extras/collect.log" &&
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
        --output | --output=*) option_value "$@" && OUTPUT=$VALUE ;;
        --force) FORCE=1 ;;
        -*) misuse "unknown option '$1'" ;;
        *)
            [ -z "$NAME" ] || misuse "unexpected argument '$1'"
            NAME=$1
            ;;
        esac
        shift "$TAKEN"
    done
    [ -n "$NAME" ] || misuse "give the NAME of the recording: 'collect status' lists them"
    [ "$OUTPUT" != - ] || [ ! -t 1 ] || misuse "an archive is not written to a terminal"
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

verb_finish() {
    load place
    load state
    finish_read_options "$@"
    finish_find
    ! state_alive "$WORK" || die "the recording '$NAME' is still at work, as pid $STATE_PID" \
        "end it with 'collect stop $(quoted "$NAME")'"
    [ -w "$WORK" ] || die "cannot write in '$WORK'" "copy that folder to a place where you can"
    finish_choose_output
    ! finish_owns_output || FORCE=1
    place_check_output
    state_own "$WORK"
    # After the driver alone was killed, the stages drain by themselves.
    ! state_alive "$WORK" spooler || "$BIN/procwait" --pid "$STATE_PID" --duration 30 ||
        die "the recording '$NAME' is still being written, by pid $STATE_PID" "end that process"
    rm -f "$WORK/ballast"
    load wake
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
    finish_archive || finish_die_keeping
    if [ -n "$STATE" ] && ! state_alive "$STATE/$NAME.detached"; then
        rm -rf "$STATE/$NAME.detached"
    fi
    place_remove_work
}
