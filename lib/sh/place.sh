# Where a recording goes: its NAME, its OUTPUT, and WORK, the folder that holds it until it is
# saved. WORK lies beside the archive, on the disk that the user chose, and doubles as a lock.
# shellcheck disable=SC2034 # start.sh and its parts read these

# Held while recording and given back at the stop, so that a disk that fills has room to finish.
PLACE_BALLAST_KB=1024

# place_absolute PATH: sets ABSOLUTE.
place_absolute() {
    case $1 in
    /*) ABSOLUTE=$1 ;;
    *) ABSOLUTE=${PWD%/}/${1#./} ;;
    esac
}

place_default_name() {
    { read -r place_host </proc/sys/kernel/hostname; } 2>/dev/null
    case ${place_host-} in '' | *[!A-Za-z0-9._-]* | -*) place_host=host ;; esac
    NAME=$place_host-$(date +%Y%m%d-%H%M%S)
    place_folder=.
    case $OUTPUT in */*) place_folder=${OUTPUT%/*} ;; esac
    for place_taken in "$place_folder/$NAME".trace.* "$(state_root_path)/$NAME".*; do
        [ ! -e "$place_taken" ] || { NAME=$NAME-$$ && break; }
    done
}

# NAME may be given as a path, or with the archive's ending.
place_choose_name() {
    if [ -z "$NAME" ] && [ -n "$DETACHED" ]; then
        NAME=${DETACHED##*/}
        NAME=${NAME%.detached}
    fi
    [ -n "$NAME" ] || place_default_name
    NAME=${NAME%.trace.zip}
    [ -n "$OUTPUT" ] || OUTPUT=$NAME.trace.zip
    NAME=${NAME##*/}
    case $NAME in
    '') misuse "NAME is empty, or ends in '/'" ;;
    *\\*) misuse "NAME holds a backslash, which a zip takes for a folder" ;;
    esac
    case $NAME$OUTPUT in
    *[[:cntrl:]]*) misuse "the archive's name holds a control character" ;;
    esac
}

place_check_output() {
    [ "$OUTPUT" != - ] || return 0
    [ ! -d "$OUTPUT" ] || die "cannot write '$OUTPUT': it is a folder" "give --output a file's name"
    if [ -e "$OUTPUT" ] && [ ! -f "$OUTPUT" ]; then
        die "cannot write '$OUTPUT': it is not a regular file" "use '--output -' and redirect stdout"
    fi
    if [ -z "$FORCE" ] && { [ -e "$OUTPUT" ] || [ -L "$OUTPUT" ]; }; then
        die "'$OUTPUT' exists already" "choose another name, or add --force to replace it"
    fi
    case $OUTPUT in
    */*)
        [ -d "${OUTPUT%/*}/" ] ||
            die "cannot write '$OUTPUT': there is no folder '${OUTPUT%/*}'" "make it first"
        ;;
    esac
}

# place_clear FOLDER: removes what an earlier recording of this name left, if that is safe.
place_clear() {
    [ -e "$1" ] || return 0
    if state_alive "$1"; then
        die "a recording named '$NAME' is running here, as pid $STATE_PID" \
            "choose another name, or stop that one"
    fi
    [ -f "$1/name" ] || die "'$1' is in the way" "remove it, or choose another name"
    if [ -z "$FORCE" ] && [ -s "$1/spool" ]; then
        die "an interrupted recording named '$NAME' is kept in '$1'" \
            "save it with 'collect finish $(quoted "$NAME")', or add --force to discard it"
    fi
    rm -rf "$1"
}

# place_try FOLDER: makes WORK there, or fails with the reason in PLACE_ERROR.
place_try() {
    place_absolute "$1/$NAME.trace.partial"
    place_clear "$ABSOLUTE"
    PLACE_ERROR=$(mkdir -m 700 "$ABSOLUTE" 2>&1) || return
    WORK=$ABSOLUTE
    PLACE_ERROR=$(
        exec 2>&1
        trap '' XFSZ
        printf '%s\n' "$NAME" >"$WORK/name"
        mkdir "$WORK/store" "$WORK/extras" "$WORK/logs" &&
            dd if=/dev/zero of="$WORK/ballast" bs=1024 count="$PLACE_BALLAST_KB"
    ) && return
    place_remove_work
    return 1
}

place_die() {
    place_why=${PLACE_ERROR%%"
"*}
    place_why=${place_why##*: }
    case $place_why in
    *space* | *quota*) place_fix='free some space' ;;
    *) place_fix='go to a folder that you can write' ;;
    esac
    die "cannot write in '$1': $place_why" \
        "$place_fix, or choose another place, as in '--output /dev/shm/$NAME.trace.zip'"
}

# place_use FOLDER: sets the variables that name what is in a recording's folder.
place_use() {
    WORK=$1 STORE=$1/store
    export PERFPIPE_NOTES="$1/notes"
}

place_make_work() {
    place_absolute "$OUTPUT"
    if [ "$OUTPUT" = - ]; then
        place_output=$PWD/$NAME.trace.zip
        place_try "${TMPDIR:-/tmp}" || place_try "$PWD" || place_try /dev/shm ||
            place_die "${TMPDIR:-/tmp}"
    else
        place_output=$ABSOLUTE
        place_try "${place_output%/*}" || place_die "${place_output%/*}/"
    fi
    place_use "$WORK"
    state_own "$WORK"
    printf '%s\n' "$place_output" >"$WORK/output"
    [ -z "$FORCE" ] || : >"$WORK/force"
    [ -z "$EVENTS_ONLY" ] || : >"$WORK/events-only"
    : >"$PERFPIPE_NOTES"
    { read -r place_id </proc/sys/kernel/random/uuid; } 2>/dev/null || place_id=$$-$(date +%s)
    note_fact id "$place_id"
    state_link
}

place_remove_work() {
    [ -n "$WORK" ] || return 0
    state_unlink
    # Half a recording must not pass for one that was interrupted.
    ! mv "$WORK" "$WORK.$$" 2>/dev/null || WORK=$WORK.$$
    rm -rf "$WORK"
    WORK=
}
