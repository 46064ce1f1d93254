# collect doctor: what works here, and the least that closes each gap. It changes nothing.
# A finding is a line of AREA, STATUS, TEXT and FIX between tabs. STATUS is ok or a problem's code.

load record/target

doctor_options() {
    doctor_json=''
    while [ $# -gt 0 ]; do
        TAKEN=1
        case $1 in
        --pid | --pid=*)
            option_value "$@"
            target_take --pid "$VALUE"
            ;;
        --json) doctor_json=1 ;;
        -*) misuse "unknown option '$1'" ;;
        *) misuse "unexpected operand '$1': name a process with --pid" ;;
        esac
        shift "$TAKEN"
    done
    [ -z "$PIDS" ] || with_target "$BIN/proctarget" --pids >/dev/null || exit
}

doctor_runtimes() {
    for doctor_pid in $(with_target "$BIN/proctarget" --pids); do
        "$BIN/jitwake" --check "$doctor_pid" | sed "s/^/runtime$TAB/"
    done
}

doctor_findings() {
    with_target "$BIN/pmuprobe" host
    with_target "$BIN/recplan" --findings
    [ -z "$PIDS" ] || doctor_runtimes
}

# doctor_each FUNCTION: calls it with each finding's four fields.
doctor_each() {
    printf '%s\n' "$doctor_found" | while IFS=$TAB read -r area status text fix; do
        "$1" "$area" "$status" "$text" "$fix" || exit
    done
}

# doctor_print_row AREA MARK TEXT: on a terminal, a long text continues in its own column.
doctor_print_row() {
    printf '%-15s %-4s ' "$1" "$2"
    if [ "$doctor_width" -ge 30 ]; then
        printf '%s\n' "$3" | fold -s -w "$doctor_width" | sed '2,$s/^/                     /'
    else
        printf '%s\n' "$3"
    fi
}

doctor_print_finding() {
    if [ "$2" = ok ]; then
        doctor_print_row "$1" ok "$3"
    else
        doctor_print_row "$1" NO "$2: $3"
        [ -z "$4" ] || doctor_print_row '' fix: "$4"
    fi
}

doctor_print_text() {
    doctor_width=0
    if [ -t 1 ] && { doctor_size=$(stty size <&3); } 3>&1 2>/dev/null; then
        doctor_width=$((${doctor_size#* } - 22))
    fi
    doctor_each doctor_print_finding || return
    if doctor_choice=$(with_target "$BIN/recplan" --choice); then
        printf "\n'collect start' would use the %s recorder, and sample %s.\n" \
            "${doctor_choice%"$TAB"*}" "${doctor_choice#*"$TAB"}"
    else
        printf "\nNo recorder works here: 'collect start' needs the fix for events or for ptrace.\n"
    fi
}

verb_doctor() {
    doctor_options "$@"
    unset PERFPIPE_NOTES
    doctor_found=$(doctor_findings)
    if [ -n "$doctor_json" ]; then
        printf '%s\n' "$doctor_found" | with_target "$BIN/recplan" --json
    else
        doctor_print_text || die 'cannot write the report'
        [ -n "$doctor_choice" ]
    fi
}
