# collect stop: ends a detached recording, and reports as `collect start` would have.

load record/state

stop_choose_name() {
    stop_running='' stop_ended=''
    for stop_folder in "$STATE"/*.detached "$STATE"/.*.detached; do
        [ -d "$stop_folder" ] || continue
        stop_name=${stop_folder##*/}
        if state_alive "$stop_folder"; then
            stop_running=${stop_running:+$stop_running/}${stop_name%.detached}
        else
            stop_ended=${stop_ended:+$stop_ended/}${stop_name%.detached}
        fi
    done
    NAME=${stop_running:-$stop_ended}
    case $NAME in
    '') stop_die_none ;;
    */*) die "there are several recordings: $(echo "$NAME" | sed 's|/|, |g')" "name the one to stop" ;;
    esac
}

stop_die_none() {
    die "there is no detached recording${NAME:+ named $(quoted "$NAME")}" \
        "start one with 'collect start --detach'; 'collect status' lists them"
}

# stop_driver FOLDER: returns when its driver has written the archive and gone.
stop_driver() {
    state_alive "$1" || return 0
    kill -TERM "$STATE_PID" && "$BIN/procwait" --pid "$STATE_PID" --resume
}

# One that runs in another terminal reports there. Its folder stays only if it failed.
stop_attached() {
    stop_work=$(readlink "$STATE/$NAME.partial")
    [ -d "$stop_work" ] || stop_die_none
    state_alive "$stop_work" || stop_die_killed
    IFS= read -r stop_output <"$stop_work/output"
    [ ! -e "$stop_work/series" ] || stop_output=${stop_output%/*}/
    stop_driver "$stop_work"
    if [ -e "$stop_work" ] || [ ! -e "$stop_output" ]; then
        die "the recording '$NAME' has stopped, with no archive" "read what it printed"
    fi
    say "the recording '$NAME' has stopped; its own terminal has the verdict on '$stop_output'"
}

stop_die_killed() {
    die "the recording '$NAME' was killed before it was saved" \
        "run 'collect finish $(quoted "$NAME")' to save what it had"
}

verb_stop() {
    case ${1-} in -*) misuse "unknown option '$1'" ;; esac
    [ $# -le 1 ] || misuse "unexpected argument '$2'"
    NAME=${1-}
    NAME=${NAME%.trace.zip}
    NAME=${NAME##*/}
    state_open || stop_die_none
    [ -n "$NAME" ] || stop_choose_name
    stop_folder=$STATE/$NAME.detached
    if [ ! -d "$stop_folder" ]; then
        stop_attached
        return
    fi
    stop_driver "$stop_folder" || die "cannot stop '$NAME'" "run this as the user who started it"
    [ ! -e "$stop_folder/messages" ] || cat "$stop_folder/messages" >&2
    { read -r stop_status <"$stop_folder/status"; } 2>/dev/null || stop_status=
    rm -rf "$stop_folder"
    [ -n "$stop_status" ] || stop_die_killed
    exit "$stop_status"
}
