# Where a recording goes: its NAME, its OUTPUT, and WORK, the folder that holds it until it is
# saved. WORK lies beside the archive, on the disk that the user chose, unless that is not safe for
# root. It doubles as a lock.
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

# Whether a process of any user but root is in sight.
place_has_company() {
    grep -qs '^Uid:.[1-9]' /proc/[0-9]*/status
}

# place_is_guarded FOLDER: whether only root can swap what root makes there. Sets PLACE_REAL to its
# path with no links. In a user namespace, the folders of the machine's root belong to nobody.
place_is_guarded() {
    PLACE_REAL=$(CDPATH='' cd -P -- "$1" 2>/dev/null && pwd -P) || return
    set -- / && place_step=$PLACE_REAL
    while [ -n "${place_step#/}" ]; do
        set -- "$@" "$place_step" && place_step=${place_step%/*}
    done
    { read -r _ _ place_uids </proc/self/uid_map; } 2>/dev/null || place_uids=65535
    place_listing=$(ls -ldn -- "$@") || return
    while read -r place_mode _ place_owner _; do
        case $place_owner:$place_mode in
        0:d????????[tT]* | 0:d????-??-*) ;;
        0:*) ! place_has_company || return ;;
        65534:*) [ "$place_uids" = 1 ] || return ;;
        *) return 1 ;;
        esac
    done <<END
$place_listing
END
}

# place_guard FOLDER: sets PLACE_REAL to where a recording may lie, which for root is not where
# another user could put links in its place. Fails if there is no such folder.
place_guard() {
    PLACE_REAL=$1
    [ -w "$1" ] && [ "$(id -u)" = 0 ] || return 0
    for place_other in "$1" "${TMPDIR:-/var/tmp}" /var/tmp /tmp /dev/shm; do
        [ "$place_other" = "$1" ] || [ -w "$place_other" ] || continue
        place_is_guarded "$place_other" && return
    done
    return 1
}

# place_clear FOLDER: removes what an earlier recording of this name left, if that is safe.
place_clear() {
    [ -e "$1" ] || [ -L "$1" ] || return 0
    # shellcheck disable=SC3067 # dash and busybox have -O
    if [ -L "$1" ] || [ ! -O "$1" ]; then
        die "'$1' is in the way, and is not a folder of yours" "remove it, or choose another name"
    elif state_alive "$1"; then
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
    place_guard "${1:-/}" || die "cannot work in '${1:-/}': another user could swap our files there" \
        "set TMPDIR to a folder that only root can write, or run this as that user"
    place_absolute "${PLACE_REAL%/}/$NAME.trace.partial"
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

# Prints the folder in which the recording will most likely lie.
place_first_choice() {
    place_guard "$(place_output_folder)" || PLACE_REAL=.
    printf '%s\n' "$PLACE_REAL"
}

place_output_folder() {
    case $OUTPUT in
    -) printf '%s\n' "${TMPDIR:-/tmp}" ;;
    */*) printf '%s\n' "${OUTPUT%/*}/" ;;
    *) echo . ;;
    esac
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
    # In a shared folder, a name that can be guessed may be another user's link.
    place_last=$(mktemp -u "$WORK.XXXXXX") && mv "$WORK" "$place_last" 2>/dev/null && WORK=$place_last
    rm -rf "$WORK"
    WORK=
}
