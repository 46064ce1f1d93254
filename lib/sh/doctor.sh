# collect doctor: what works here, and the least that closes each gap. It changes nothing.
# A finding is a line of AREA, STATUS, TEXT and FIX between tabs. STATUS is ok or a problem's code.

load choose

# shellcheck disable=SC2034 # with_target reads CGROUP
doctor_options() {
    PIDS='' CGROUP='' doctor_json=''
    while [ $# -gt 0 ]; do
        TAKEN=1
        case $1 in
        --pid | --pid=*)
            option_value "$@"
            PIDS=${PIDS:+$PIDS,}$VALUE
            ;;
        --json) doctor_json=1 ;;
        -*) misuse "unknown option '$1'" ;;
        *) misuse "unexpected operand '$1': name a process with --pid" ;;
        esac
        shift "$TAKEN"
    done
    case ,$PIDS, in
    ,,) ;;
    *[!0-9,]* | *,,* | *,0*) misuse "'$PIDS' is not a process id" ;;
    *) with_target "$BIN/proctarget" --pids >/dev/null || exit ;;
    esac
}

doctor_finding() {
    printf '%s\t%s\t%s\t%s\n' "$1" "$2" "$3" "${4-}"
}

# doctor_probe AREA TEXT_IF_OK TOOL
doctor_probe() {
    if choose_probe "$3"; then
        doctor_finding "$1" ok "$2"
    else
        doctor_finding "$1" "$choose_probe_code" "$choose_probe_cause" "$choose_probe_fix"
    fi
}

doctor_perf() {
    if choose_find_perf ''; then
        doctor_finding perf ok "$choose_found_perf"
    else
        doctor_finding perf no-perf "$choose_no_perf (the builtin recorder needs none)" \
            "$choose_no_perf_fix"
    fi
}

doctor_runtimes() {
    for doctor_pid in $(with_target "$BIN/proctarget" --pids); do
        "$BIN/jitwake" --check "$doctor_pid" | sed "s/^/runtime$CHOOSE_TAB/"
    done
}

doctor_findings() {
    with_target "$BIN/pmuprobe" host
    doctor_perf
    doctor_probe ptrace 'threads can be stopped and read' ptracerec
    doctor_probe bpf 'the program for --off-cpu loads' offcpurec
    [ -z "$PIDS" ] || doctor_runtimes
}

# doctor_each FUNCTION: calls it with each finding's four fields.
doctor_each() {
    printf '%s\n' "$doctor_found" | while IFS=$CHOOSE_TAB read -r area status text fix; do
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
    if [ -n "$RECORDER" ]; then
        printf "\n'collect start' would use the %s recorder, and sample %s.\n" "$RECORDER" "$EVENT"
    else
        printf "\nNo recorder works here: 'collect start' needs the fix for events or for ptrace.\n"
    fi
}

# doctor_quote TEXT [IF_EMPTY]: a JSON string; by default null for an empty one.
doctor_quote() {
    case $1 in
    '') printf %s "${2-null}" ;;
    *[\"\\[:cntrl:]]*) printf '"%s"' "$(printf %s "$1" | tr '\001-\037' ' ' | sed 's/["\\]/\\&/g')" ;;
    *) printf '"%s"' "$1" ;;
    esac
}

# doctor_object KEY VALUE...: an element of the list that is being printed.
doctor_object() {
    printf '%s\n    {' "$doctor_comma"
    doctor_comma=
    while [ $# -gt 0 ]; do
        printf '%s"%s": ' "${doctor_comma:+, }" "$1"
        doctor_quote "$2" '""'
        doctor_comma=,
        shift 2
    done
    printf '}'
}

doctor_json_check() { doctor_object name "$1" status "$2" detail "$3"; }
doctor_json_problem() { [ "$2" = ok ] || doctor_object code "$2" cause "$3" fix "$4"; }

doctor_print_json() {
    doctor_comma=
    printf '{\n  "recorder": %s,\n  "event": %s,\n  "perf": %s,\n  "checks": [' \
        "$(doctor_quote "$RECORDER")" "$(doctor_quote "$EVENT")" "$(doctor_quote "$PERF_PATH")"
    doctor_each doctor_json_check
    printf '\n  ],\n  "problems": ['
    doctor_each doctor_json_problem
    printf '\n  ]\n}\n'
}

verb_doctor() {
    doctor_options "$@"
    unset PERFPIPE_NOTES
    doctor_found=$(doctor_findings)
    # shellcheck disable=SC2034 # choose_try reads MODE
    RECORDER=auto EVENT='' MODE=cpu
    choose_try 2>/dev/null || RECORDER='' EVENT=''
    if [ -n "$doctor_json" ]; then
        doctor_print_json
    else
        doctor_print_text
    fi || die 'cannot write the report'
    [ -n "$RECORDER" ]
}
