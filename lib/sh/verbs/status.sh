# collect status: one line for each recording, as NAME, STATE, PID and OUTPUT between tabs.

load record/state

# status_print NAME FOLDER
status_print() {
    status_pid=-
    if state_alive "$2"; then
        status_pid=$STATE_PID status_word=recording
        [ ! -e "$STATE/$1.partial/stopped" ] || status_word=finishing
    elif { read -r status_word <"$2/status"; } 2>/dev/null; then
        if [ "$status_word" = 0 ]; then status_word=saved; else status_word=failed; fi
    else
        status_word=stale
        say "'$1' was interrupted: 'collect finish $(quoted "$1")' saves what it had"
    fi
    { IFS= read -r status_output <"$2/output"; } 2>/dev/null || status_output=-
    printf '%s\t%s\t%s\t%s\n' "$1" "$status_word" "$status_pid" "$status_output" || exit 1
    status_any=1
}

status_list() {
    for status_entry in "$STATE"/* "$STATE"/.*; do
        status_name=${status_entry##*/}
        status_name=${status_name%.*}
        case $status_entry in
        *.detached) ;;
        *.partial) [ ! -d "$STATE/$status_name.detached" ] || continue ;;
        *) continue ;;
        esac
        if [ -d "$status_entry" ]; then
            status_print "$status_name" "$status_entry"
        else
            rm -f "$status_entry"
        fi
    done
}

verb_status() {
    [ $# = 0 ] || misuse "unexpected argument '$1'"
    status_any=
    ! state_open || status_list
    [ -n "$status_any" ] || say "there are no recordings"
}
