# collect view: opens each trace, and has stackfmt or perf show them.

load verbs/trace

# view_keep LIST WORD...: appends to a list that `eval "set -- $LIST"` gives back. The list holds
# only the names of variables, so no word is ever parsed as shell.
view_keep() {
    view_list=$1
    shift
    # shellcheck disable=SC2034 # read by the eval
    for view_word; do
        view_words=$((view_words + 1))
        eval "view_word$view_words=\$view_word"
        eval "$view_list=\"\$$view_list \\\"\\\$view_word$view_words\\\"\""
    done
}

view_take_perfcollect() {
    case $(printf %s "$1" | tr '[:upper:]' '[:lower:]') in
    -processfilter) option_value "$@" && view_processes=${view_processes:+$view_processes,}$VALUE ;;
    -graphtype)
        option_value "$@"
        view_graph=$(printf %s "$VALUE" | tr '[:upper:]' '[:lower:]')
        case $view_graph in
        caller | callee) ;;
        *) misuse "bad -graphtype '$VALUE': choose caller or callee" ;;
        esac
        ;;
    -viewer)
        option_value "$@"
        case $(printf %s "$VALUE" | tr '[:upper:]' '[:lower:]') in
        perf) view_format=perf ;;
        lttng) misuse "there is no LTTng viewer: leave -viewer out for a summary of .NET events" ;;
        *) misuse "bad -viewer '$VALUE': choose perf, or use --format" ;;
        esac
        ;;
    *) misuse "unknown option '$1'" ;;
    esac
}

# Takes the first argument, and its value. Sets TAKEN.
view_take_option() {
    view_option=${1%%=*}
    case $view_option in
    --format) option_value "$@" && view_format=$VALUE ;;
    --output | -o) option_value "$@" && view_output=$VALUE ;;
    --process | --pid) option_value "$@" && view_processes=${view_processes:+$view_processes,}$VALUE ;;
    --thread) option_value "$@" && view_threads=${view_threads:+$view_threads,}$VALUE ;;
    --diff) option_value "$@" && view_keep view_bases "$VALUE" ;;
    --symbols)
        option_value "$@"
        [ -e "$VALUE" ] || die "cannot read '$VALUE': No such file or directory" \
            "give --symbols a folder of unstripped binaries or debug files, or one such file"
        view_keep view_options --symbols "$VALUE"
        ;;
    --event | --weight | --group | --frames | --container | --time | --limit | --min-percent | --focus | --sort | --width)
        option_value "$@" && view_keep view_options "$view_option" "$VALUE"
        ;;
    --inline | --lines | --tiers | --tidy | --callers | --callees | --brief) view_keep view_options "$1" ;;
    *) view_take_perfcollect "$@" ;;
    esac
    [ -z "$view_options" ] || view_first_option=${view_first_option:-$view_option}
}

view_parse() {
    view_words=0 view_options='' view_traces='' view_bases='' view_count=0
    view_format='' view_output='' view_processes='' view_threads='' view_graph=''
    view_first_option='' view_more_options=1
    while [ $# -gt 0 ]; do
        TAKEN=1
        case $view_more_options:$1 in
        1:--) view_more_options='' ;;
        1:-?*) view_take_option "$@" ;;
        *) view_keep view_traces "$1" && view_count=$((view_count + 1)) ;;
        esac
        shift "$TAKEN"
    done
    [ "$view_count" -gt 0 ] || misuse "no trace given"
    [ "$view_output" != - ] || view_output=''
}

view_guard_output() {
    [ -n "$view_output" ] || return 0
    [ ! -d "$view_output" ] || die "cannot write '$view_output': Is a directory" "name a file"
    eval "set -- $view_traces $view_bases"
    for view_trace; do
        # shellcheck disable=SC3013 # dash and busybox have -ef
        [ ! "$view_trace" -ef "$view_output" ] || misuse "will not write over the trace '$view_trace'"
    done
}

view_check_format() {
    view_known=$("$BIN/stackfmt" --formats | awk '{ printf "%s, ", $1 }') || exit 1
    case ", $view_known" in
    *", $(printf %s "$view_format" | tr '[:upper:]' '[:lower:]'), "*) ;;
    *) misuse "unknown format '$view_format': choose ${view_known%, } or perf" ;;
    esac
}

# Has stackfmt judge the options before any trace is unpacked. Sets view_traits to the format's.
# shellcheck disable=SC2120 # it sets its own arguments
view_check_options() {
    [ -z "$view_format" ] || view_check_format
    case $view_graph in
    caller) view_keep view_options --callees ;;
    callee) view_keep view_options --callers ;;
    esac
    [ -z "$view_format" ] || view_keep view_options --format "$view_format"
    [ -z "$view_processes" ] || view_keep view_options --process "$view_processes"
    [ -z "$view_threads" ] || view_keep view_options --thread "$view_threads"
    eval "set -- $view_options"
    trace_ask_stackfmt "$BIN/stackfmt" --traits "$@" ${view_output:+--output "$view_output"} \
        ${view_bases:+--diff /dev/null}
    view_traits=$TRACE_ANSWER
}

# Sets view_label to the open trace's name, or to its path if another has that name.
view_choose_label() {
    view_label=$TRACE_NAME
    case $view_labels in
    *"/$TRACE_NAME/"*) view_label=$1 ;;
    esac
    view_labels=$view_labels/$TRACE_NAME/
}

# view_add OPTION TRACE: opens it, for stackfmt's --add or --diff.
view_add() {
    trace_open "$2"
    if [ -z "$TRACE_DATA" ]; then
        [ "$view_summarises" ] || die "'$2' holds no samples, only .NET events" \
            "view it alone, with no --format or --output, for their summary"
        return
    fi
    view_choose_label "$2"
    case $TRACE_KIND:$view_traits in
    archive:* | *' verdict'*)
        trace_verdict
        view_keep view_inputs --verdict "$TRACE_VERDICT"
        ;;
    esac
    view_keep view_inputs --store "$TRACE_STORE" --title "$view_label" "$1" "$TRACE_DATA"
}

# shellcheck disable=SC2120 # it sets its own arguments
view_with_stackfmt() {
    view_check_options
    view_inputs='' view_labels='' view_summarises=''
    case $view_count:$view_bases$view_output:$view_traits in
    1::*' table'*) view_summarises=1 ;;
    esac
    eval "set -- $view_traces"
    for view_trace; do view_add --add "$view_trace"; done
    eval "set -- $view_bases"
    for view_trace; do view_add --diff "$view_trace"; done

    eval "set -- $view_options $view_inputs"
    [ -z "$view_inputs" ] || "$BIN/stackfmt" "$@" ${view_output:+--output "$view_output"} || exit
    [ -z "$view_summarises" ] || trace_dotnet_summary
}

view_with_perf() {
    if [ "$view_count" != 1 ] || [ -n "$view_bases" ]; then
        misuse "--format perf takes one trace: sum or compare with another format"
    fi
    [ -z "$view_options" ] || misuse "$view_first_option is not for --format perf"
    view_perf=$("$BIN/perfpick" --need report) || exit 1
    eval "trace_open $view_traces"
    [ -n "$TRACE_DATA" ] || die "the trace holds no samples, only .NET events" \
        "leave --format out for their summary"

    set -- --buildid-dir "$TRACE_STORE" report --force --input "$TRACE_DATA"
    case $view_processes in
    '') ;;
    *[!0-9,]*) set -- "$@" --comms "$view_processes" ;;
    *) set -- "$@" --pid "$view_processes" ;;
    esac
    case $view_threads in
    '') ;;
    *[!0-9,]*) set -- "$@" --comms "$view_threads" ;;
    *) set -- "$@" --tid "$view_threads" ;;
    esac
    [ -z "$view_graph" ] || set -- "$@" --call-graph "graph,0.5,$view_graph"
    if [ -n "$view_output" ]; then
        "$view_perf" "$@" --stdio >"$view_output" || exit 1
    elif [ -t 1 ]; then
        "$view_perf" "$@" || exit 1
    else
        "$view_perf" "$@" --stdio || exit "$(($? == 141 ? 141 : 1))"
    fi
}

verb_view() {
    view_parse "$@"
    view_guard_output
    if [ "$view_format" = perf ]; then
        view_with_perf
    else
        view_with_stackfmt
    fi
}
