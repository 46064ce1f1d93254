# collect snapshot: an archive of what a running recording holds.

for snapshot_part in budget place snapshot state; do
    load "record/$snapshot_part"
done
load verbs/finish

snapshot_die_none() {
    die "no recording${NAME:+ named $(quoted "$NAME")} is running" \
        "start one with 'collect start --keep 30s --detach'; 'collect status' lists them"
}

snapshot_choose_name() {
    for snapshot_link in "$STATE"/*.partial "$STATE"/.*.partial; do
        state_alive "$snapshot_link" || continue
        snapshot_link=${snapshot_link##*/}
        NAME=${NAME:+$NAME/}${snapshot_link%.partial}
    done
    case $NAME in
    */*) die "there are several recordings: $(echo "$NAME" | sed 's|/|, |g')" "name one" ;;
    esac
}

verb_snapshot() {
    finish_read_options "$@"
    NAME=${NAME%.trace.zip}
    NAME=${NAME##*/}
    state_open || snapshot_die_none
    [ -n "$NAME" ] || snapshot_choose_name
    WORK=$(readlink "$STATE/$NAME.partial")
    state_alive "$WORK" || snapshot_die_none
    [ ! -e "$WORK/stopped" ] || die "the recording '$NAME' has stopped, and is being saved" \
        "take its archive"
    [ ! -e "$WORK/events-only" ] || die "the recording '$NAME' holds no samples" \
        "end it with 'collect stop $(quoted "$NAME")'"
    if [ -z "$OUTPUT" ]; then
        IFS= read -r OUTPUT <"$WORK/output"
        snapshot_timed_name "${OUTPUT#"$PWD"/}"
    fi
    place_check_output
    snapshot_await_all
    snapshot_save || exit 1
}
