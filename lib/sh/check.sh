# collect check: the verdict on a trace, worked out again from what the trace holds.

load trace

verb_check() {
    check_file='' check_json='' check_least='' check_options=1
    while [ $# -gt 0 ]; do
        TAKEN=1
        case $check_options:$1 in
        1:--) check_options='' ;;
        1:--json) check_json=1 ;;
        1:--min-named | 1:--min-named=*)
            option_value "$@"
            check_least=$VALUE
            ;;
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

    trace_open "$check_file"
    trace_judge ${check_json:+--json} ${check_least:+--min-named "$check_least"}
}
