# Opens any TRACE for view, check and merge. trace_open sets:
#
#   TRACE_KIND    archive, perfcollect, perf, text or nettrace
#   TRACE_DATA    the samples, as perf.data; empty if the trace has only .NET events
#   TRACE_STORE   the symbols that go with them
#   TRACE_NOTES   the facts and problems noted so far
#   TRACE_FOLDER  the unpacked files of an archive; else empty
#   TRACE_ENCODED  set if the file was gzipped, UTF-16, or one part of a recording
#   TRACE_NAME    the file's name, less its folder and suffixes
#
# What it makes is under $SCRATCH, in a folder for each call.

TRACE_COUNT=0

# trace_open FILE [raw]: with "raw", samples are left as they are, and not named from this
# machine's files.
trace_open() {
    make_scratch
    TRACE_COUNT=$((TRACE_COUNT + 1))
    trace_work=$SCRATCH/trace$TRACE_COUNT
    trace_label=$1 trace_path=$1 trace_raw=${2-}
    TRACE_DATA='' TRACE_FOLDER='' TRACE_STORE=$trace_work/store TRACE_NOTES=$trace_work/notes
    { mkdir -p "$TRACE_STORE" && true >"$TRACE_NOTES"; } ||
        die "cannot write in '$SCRATCH'" "set TMPDIR to a folder with free space"
    trace_set_name "$1"
    trace_make_rereadable

    TRACE_KIND=$("$BIN/tracezip" kind -- "$trace_path") || exit 1
    TRACE_ENCODED=''
    [ "$TRACE_KIND" != encoded ] || trace_decode
    case $TRACE_KIND in
    zip)
        "$BIN/tracezip" unpack ${trace_raw:+--data} --lean -- "$trace_path" "$trace_work/files" ||
            exit 1
        trace_open_folder "$trace_work/files"
        ;;
    folder) trace_open_folder "$trace_path" ;;
    perf)
        case $trace_path in
        data | */data) [ ! -f "$trace_path.0" ] || trace_join "$(dirname -- "$trace_path")" ;;
        esac
        trace_open_samples "$trace_path"
        ;;
    nettrace) trace_open_nettrace ;;
    *) trace_open_text "$trace_path" ;;
    esac
}

trace_set_name() {
    TRACE_NAME=${1%/}
    TRACE_NAME=${TRACE_NAME##*/}
    TRACE_NAME=${TRACE_NAME%.gz}
    TRACE_NAME=${TRACE_NAME%.zip}
    TRACE_NAME=${TRACE_NAME%.trace}
    case $TRACE_NAME in
    '' | -) TRACE_NAME=stdin ;;
    esac
}

trace_make_rereadable() {
    if [ "$trace_path" = - ]; then
        [ ! -t 0 ] || misuse "no input: name a trace, or pipe one in"
        cat >"$trace_work/stdin" || exit 1
        trace_path=$trace_work/stdin
    elif [ -p "$trace_path" ]; then
        cat <"$trace_path" >"$trace_work/input" || exit 1
        trace_path=$trace_work/input
    elif [ ! -e "$trace_path" ]; then
        trace_hint="name the NAME.trace.zip that 'collect start' wrote"
        [ ! -e "$trace_path.trace.zip" ] || trace_hint="name '$trace_path.trace.zip'"
        die "cannot read '$trace_path': No such file or directory" "$trace_hint"
    fi
    case $trace_path in
    -*) trace_path=./$trace_path ;;
    esac
}

trace_decode() {
    TRACE_ENCODED=1
    "$BIN/tracezip" plain -- "$trace_path" >"$trace_work/plain" || exit 1
    trace_path=$trace_work/plain
    TRACE_KIND=$("$BIN/tracezip" kind -- "$trace_path" 2>/dev/null) || TRACE_KIND=encoded
    [ "$TRACE_KIND" != encoded ] ||
        die "'$trace_label' is gzipped, but holds no archive, perf.data or text" \
            "name the NAME.trace.zip that 'collect start' wrote; pprof's files are not read"
}

# trace_join FOLDER: of `perf record --threads`.
# shellcheck disable=SC2034 # merge reads TRACE_ENCODED
trace_join() {
    trace_path=$trace_work/joined.data TRACE_KIND=perf TRACE_ENCODED=1
    PERFPIPE_NOTES=$TRACE_NOTES "$BIN/tracezip" join -- "$1" >"$trace_path" || exit 1
}

trace_open_folder() {
    if [ -f "$1/data" ] && [ -f "$1/data.0" ]; then
        trace_join "$1"
        trace_open_samples "$trace_path"
        return
    fi
    TRACE_FOLDER=$1
    if [ -f "$1/manifest.json" ]; then
        TRACE_KIND=archive
        "$BIN/tracezip" notes "$1" >"$TRACE_NOTES" || exit 1
        [ ! -d "$1/symbols" ] || TRACE_STORE=$1/symbols
        [ ! -f "$1/perf.data" ] || TRACE_DATA=$1/perf.data
        [ -n "$TRACE_DATA" ] || trace_has_nettrace ||
            die "'$trace_label' is damaged: it has no perf.data" "get the archive again"
        return
    fi

    # perfcollect's names are in its text: the perf.data beside it has only addresses.
    TRACE_KIND=perfcollect
    for trace_text in "$1/perf.data.txt" "$1"/*.data.txt ''; do
        [ ! -s "$trace_text" ] || break
    done
    if [ -s "$1/perf.data" ] && { [ -n "$trace_raw" ] || [ -z "$trace_text" ]; }; then
        trace_open_samples "$1/perf.data"
    elif [ -n "$trace_text" ]; then
        trace_open_text "$trace_text"
    elif [ -e "$1/perfcollect.log" ] || [ -e "$1/perf.data.txt" ]; then
        die "'$trace_label' holds no samples: perf did not run, or failed" \
            "its perfcollect.log says why; 'collect start' records where perf cannot"
    else
        die "'$trace_label' is not a trace: it has no manifest.json, perf.data or perf.data.txt" \
            "name the NAME.trace.zip that 'collect start' wrote"
    fi
}

trace_open_samples() {
    TRACE_DATA=$1
    trace_beside=$(dirname -- "$1")
    if [ "$TRACE_KIND" = perf ] && [ "${1##*/}" = perf.data ] &&
        [ -f "$trace_beside/manifest.json" ] && [ -d "$trace_beside/symbols" ]; then
        TRACE_STORE=$trace_beside/symbols
        "$BIN/tracezip" notes "$trace_beside" >"$TRACE_NOTES" || exit 1
        return
    fi
    # The user's own pipeline may have filled their store for this very file.
    TRACE_STORE=$("$BIN/tracezip" store) || exit 1
    [ -n "$trace_raw" ] || trace_name_samples "$1"
}

# trace_stage TOOL [ARG]...: a pipeline's status is only its last command's, so failures are kept
# in a file. Only the first is shown: the others follow from it.
trace_stage() {
    trace_tool=$1
    shift
    PERFPIPE_NOTES=$TRACE_NOTES "$BIN/$trace_tool" --store "$TRACE_STORE" "$@" \
        2>"$trace_work/$trace_tool.log" || echo "$trace_tool" >>"$trace_work/failed"
}

trace_name_samples() {
    TRACE_DATA=$trace_work/named.data
    trace_stage idinject "$1" | trace_stage stackwalk | trace_stage jitmapmerge >"$TRACE_DATA"
    for trace_tool in idinject stackwalk jitmapmerge; do
        grep -qsx "$trace_tool" "$trace_work/failed" || continue
        [ -s "$trace_work/$trace_tool.log" ] || continue
        cat "$trace_work/$trace_tool.log" >&2
        exit 1
    done
    [ ! -e "$trace_work/failed" ] ||
        die "cannot name the samples of '$trace_label': $(head -n 1 "$trace_work/failed") crashed"
    trace_warn
}

trace_open_text() {
    TRACE_DATA=$trace_work/imported.data
    PERFPIPE_NOTES=$TRACE_NOTES TMPDIR=$trace_work "$BIN/scriptimport" --store "$TRACE_STORE" \
        --label "$trace_label" ${TRACE_FOLDER:+--maps "$TRACE_FOLDER"} "$1" >"$TRACE_DATA" || exit 1
    trace_warn
}

trace_open_nettrace() {
    TRACE_FOLDER=$trace_work/files
    case $trace_path in
    /*) ;;
    *) trace_path=$PWD/$trace_path ;;
    esac
    mkdir "$TRACE_FOLDER" && ln -s "$trace_path" "$TRACE_FOLDER/${TRACE_NAME%.nettrace}.nettrace" ||
        exit 1
    printf 'fact\tevents-only\t1\n' >>"$TRACE_NOTES"
}

# Shows the problems that came up in opening. `check` lists them in its verdict instead.
trace_warn() {
    [ "$VERB" != check ] || return 0
    while IFS=$(printf '\t') read -r trace_kind _ trace_cause trace_fix; do
        [ "$trace_kind" = problem ] || continue
        say "warning: $trace_cause"
        [ -z "$trace_fix" ] || say "fix: $trace_fix"
    done <"$TRACE_NOTES"
}

# trace_ask_stackfmt COMMAND...: sets TRACE_ANSWER to its output. Its misuse is reported as ours.
trace_ask_stackfmt() {
    TRACE_ANSWER=$("$@" 2>&1) && return
    [ $? = 2 ] || die "cannot check the options: $TRACE_ANSWER"
    misuse "$(printf '%s\n' "${TRACE_ANSWER#*: }" | sed '$d')"
}

# trace_judge [OPTION]...: runs tracecheck on the open trace.
trace_judge() {
    "$BIN/tracecheck" --store "$TRACE_STORE" --notes "$TRACE_NOTES" "$@" \
        ${TRACE_DATA:+"$TRACE_DATA"}
}

# Sets TRACE_VERDICT to a JSON file: an archive's manifest, or the output of tracecheck.
trace_verdict() {
    if [ "$TRACE_KIND" = archive ]; then
        TRACE_VERDICT=$TRACE_FOLDER/manifest.json
        return
    fi
    TRACE_VERDICT=$trace_work/verdict.json
    trace_judge --json >"$TRACE_VERDICT" || [ -s "$TRACE_VERDICT" ] || exit 1
}

trace_has_nettrace() {
    set -- "$TRACE_FOLDER"/*.nettrace
    [ -n "$TRACE_FOLDER" ] && [ -e "$1" ]
}

# Prints the GC pauses and exceptions of the open trace, if it has .NET events.
trace_dotnet_summary() {
    trace_has_nettrace || return 0
    [ -z "$TRACE_DATA" ] || echo
    "$BIN/dotnetfmt" --format summary "$TRACE_FOLDER"/*.nettrace
}
