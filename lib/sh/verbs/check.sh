# collect check: the verdict on a trace, worked out again from what the trace holds, and whether it
# takes more than a base.

load verbs/trace

check_parse() {
    check_file='' check_json='' check_least='' check_options=1 check_base='' check_rise=''
    check_by='' check_event='' check_process='' check_thread=''
    while [ $# -gt 0 ]; do
        TAKEN=1
        case $check_options:${1%%=*} in
        1:--) check_options='' ;;
        1:--json)
            [ "$1" = --json ] || misuse "unknown option '$1'"
            check_json=1
            ;;
        1:--min-named) option_value "$@" && check_least=$VALUE ;;
        1:--base)
            [ -z "$check_base" ] || misuse "--base is given twice: there is only one base"
            option_value "$@" && check_base=$VALUE
            [ -n "$check_base" ] || misuse "--base is empty"
            ;;
        1:--max-rise) option_value "$@" && check_rise=$VALUE ;;
        1:--by) option_value "$@" && check_by=$VALUE ;;
        1:--event) option_value "$@" && check_event=$VALUE ;;
        1:--process) option_value "$@" && check_process=$VALUE ;;
        1:--thread) option_value "$@" && check_thread=$VALUE ;;
        1:-?*) misuse "unknown option '$1'" ;;
        *)
            [ -z "$check_file" ] || misuse "unexpected argument '$1': only one trace is checked"
            check_file=$1
            ;;
        esac
        shift "$TAKEN"
    done
    [ -n "$check_file" ] || misuse "no trace given"
    case ${check_least%\%} in
    '' | 100 | 100.0 | 100.00) ;;
    *[!0-9.]* | . | *.*.* | [0-9][0-9][0-9]*)
        misuse "bad --min-named '$check_least': not a percentage from 0 to 100"
        ;;
    esac
}

# check_compare [OPTION]...: runs stackfmt with the options of the comparison.
check_compare() {
    "$BIN/stackfmt" --max-rise "$check_rise" ${check_by:+--by "$check_by"} ${check_json:+--json} \
        ${check_event:+--event "$check_event"} ${check_process:+--process "$check_process"} \
        ${check_thread:+--thread "$check_thread"} "$@"
}

check_open_samples() {
    trace_open "$1"
    [ -n "$TRACE_DATA" ] || die "cannot compare the traces: '$1' holds no samples, only .NET events"
}

check_against_base() {
    [ -n "$check_rise" ] || misuse "--base needs --max-rise PERCENT, such as --max-rise 15"
    trace_ask_stackfmt check_compare --check

    check_open_samples "$check_base"
    trace_verdict
    set -- --store "$TRACE_STORE" --title "$check_base" --verdict "$TRACE_VERDICT" --diff "$TRACE_DATA"

    check_open_samples "$check_file"
    check_status=0
    trace_judge --json --brief "$SCRATCH/brief" ${check_least:+--min-named "$check_least"} \
        >"$SCRATCH/verdict" || check_status=1
    [ -s "$SCRATCH/verdict" ] || exit 1
    [ -n "$check_json" ] || cat "$SCRATCH/brief"
    check_compare "$@" --store "$TRACE_STORE" --title "$check_file" --verdict "$SCRATCH/verdict" \
        --add "$TRACE_DATA" || check_status=1
    return "$check_status"
}

verb_check() {
    check_parse "$@"
    if [ -n "$check_base" ]; then
        check_against_base
        return
    fi
    [ -z "$check_rise$check_by$check_event$check_process$check_thread" ] ||
        misuse "--max-rise, --by, --event, --process and --thread need --base TRACE"
    trace_open "$check_file"
    trace_judge ${check_json:+--json} ${check_least:+--min-named "$check_least"}
}
