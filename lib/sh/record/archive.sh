# Turns a named recording into the archive, and tells the user how it came out.

ARCHIVE_EMPTY=3

# archive_write NAME DATA STORE NOTES EXTRAS OUTPUT
#
# DATA is the resolved stream, and the files of the folder EXTRAS join the archive. OUTPUT may be
# "-". Unless the archive is whole and holds samples, it gives the cause and the fix, and fails:
# with $ARCHIVE_EMPTY if there are none, which no second attempt can mend.
# EVENTS_ONLY=1 asks for no samples, and ARCHIVE_QUIET=1 for no report of a success.
#
# From here on the caller ignores INT, TERM and HUP: one more Ctrl-C must not cost the recording.
archive_write() {
    trap '' INT TERM HUP
    archive_name=$1 archive_data=$2 archive_store=$3 archive_notes=$4 archive_extras=$5
    archive_output=$6
    case $archive_data in
    -*) archive_data=./$archive_data ;;
    esac
    archive_work=$(mktemp -d "$(dirname -- "${archive_data:-$archive_notes}")/pack.XXXXXX") || {
        say "cannot write the archive: no room for its parts"
        say "fix: free some space"
        return 1
    }
    archive_seal_nettraces
    if [ -n "${EVENTS_ONLY-}" ] && [ "$EVENTS_ONLY" != 0 ] && [ ! -s "$archive_data" ]; then
        archive_of_events
    else
        archive_of_samples
    fi
    archive_status=$?
    rm -rf "$archive_work"
    return "$archive_status"
}

# A process that wrote its own events may have been killed in the middle of a block. If the mended
# copy does not fit on the disk, the file goes in as it is.
archive_seal_nettraces() {
    [ -n "$archive_extras" ] || return 0
    for archive_file in "$archive_extras"/*.nettrace; do
        if [ ! -s "$archive_file" ]; then
            rm -f "$archive_file"
        elif PERFPIPE_NOTES=$archive_notes "$BIN/dotnetfmt" --format nettrace -- "$archive_file" \
            >"$archive_work/sealed"; then
            mv -f -- "$archive_work/sealed" "$archive_file"
        fi
    done
}

archive_of_samples() {
    true >"$archive_work/verdict"
    archive_columns=$(archive_width)
    # Where memory or pids are short, the verdict is not worked out beside the rest.
    [ -z "${BUDGET_LEAN-}" ] || archive_judge_samples >"$archive_work/judged-first"
    archive_make_parts | archive_pack --text - --page "$archive_work/page" "$archive_data"
    archive_status=$?
    if [ "$archive_status" = 0 ]; then
        archive_report
        return 0
    fi
    if grep -qsx "$ARCHIVE_EMPTY" "$archive_work/tracecheck.status"; then
        say "no profile was written: there are no samples"
        tail -n +2 "$archive_work/brief" >&2
        archive_keep_measurements
        return "$ARCHIVE_EMPTY"
    fi
    archive_explain_failure "$archive_status"
    return 1
}

archive_of_events() {
    if ! archive_has_extra nettrace; then
        say "no archive was written: no .NET events were recorded"
        archive_judge_events && tail -n +2 "$archive_work/brief" >&2
        return 1
    fi
    archive_judge_events && archive_pack --no-samples && archive_report
}

# Writes the text to stdout, while the other parts are made beside it. tracezip reads the verdict
# once the text has ended, and gives up if it is still empty: so it is filled in last of all.
archive_make_parts() {
    if [ -e "$archive_work/judged-first" ]; then
        archive_format "$archive_work/judged-first"
    elif [ -e /proc/self/fd/0 ]; then
        archive_judge_samples | archive_format /proc/self/fd/0
    else
        archive_judge_samples | archive_format /dev/stdin
    fi && mv "$archive_work/judged" "$archive_work/verdict"
}

# The columns of the terminal that shows our messages, or 0.
archive_width() {
    archive_size=$(stty size <&2 2>/dev/null) || archive_size=0
    echo "${archive_size#* }"
}

# Prints the verdict only if it is whole and has samples.
archive_judge_samples() {
    if archive_judge "$archive_data"; then
        cat "$archive_work/judged"
    else
        echo "$?" >"$archive_work/tracecheck.status"
        return 1
    fi
}

archive_judge() {
    "$BIN/tracecheck" --store "$archive_store" --notes "$archive_notes" --json \
        --if-empty "$ARCHIVE_EMPTY" --brief "$archive_work/brief" "$@" >"$archive_work/judged"
}

archive_judge_events() {
    grep -qs '^fact.events-only' "$archive_notes" ||
        printf 'fact\t%s\t%s\n' events-only 1 host "$(uname -n)" kernel "$(uname -r)" \
            arch "$(uname -m)" >>"$archive_notes"
    archive_judge && mv "$archive_work/judged" "$archive_work/verdict"
}

# archive_format VERDICT: what it has to say matters only if it fails.
archive_format() {
    PERFPIPE_NOTES=/dev/null DEBUGINFOD_URLS='' TMPDIR=$archive_work \
        "$BIN/stackfmt" --store "$archive_store" --format perfview --page "$archive_work/page" \
        --top "$archive_work/top" --limit 5 --titles --width "$archive_columns" \
        --verdict "$1" --title "$archive_name" "$archive_data" \
        2>"$archive_work/perfview.log" && return
    echo "$?" >"$archive_work/perfview.status"
    return 1
}

archive_pack() {
    PERFPIPE_NOTES=$archive_notes TMPDIR=$archive_work "$BIN/tracezip" pack \
        --name "$archive_name" --store "$archive_store" --notes "$archive_notes" \
        --verdict "$archive_work/verdict" ${archive_extras:+--extras "$archive_extras"} \
        --output "$archive_output" "$@"
}

archive_where() {
    if [ "$archive_output" = - ]; then
        echo 'to stdout'
    else
        printf '%s\n' "$archive_output"
    fi
}

# The archive is safe by now, so a terminal that has gone away is no failure.
archive_report() {
    [ -z "${ARCHIVE_QUIET-}" ] || return 0
    (
        printf 'saved %s: %s\n' "$(archive_where)" "$(head -n 1 "$archive_work/brief")"
        if [ -s "$archive_work/top" ]; then
            echo
            cat "$archive_work/top"
            [ "$(wc -l <"$archive_work/brief")" -le 1 ] || echo
        fi
        tail -n +2 "$archive_work/brief"
    ) >&2
    return 0
}

# tracecheck and tracezip have spoken for themselves, unless they were killed.
archive_explain_failure() {
    if [ -s "$archive_work/tracecheck.status" ]; then
        archive_explain_signal tracecheck "$(cat "$archive_work/tracecheck.status")"
    elif [ -s "$archive_work/perfview.status" ]; then
        grep -v '^stackfmt: note: ' "$archive_work/perfview.log" >&2
        archive_explain_signal stackfmt "$(cat "$archive_work/perfview.status")"
    fi
    archive_explain_signal tracezip "$1"
}

archive_explain_signal() {
    [ "$2" -gt 128 ] && [ "$2" != 141 ] || return 0
    say "$1 was ended by signal $(($2 - 128))"
    say "fix: if the kernel ended it for want of memory, raise the memory limit"
}

archive_has_extra() {
    set -- "$archive_extras"/*."$1"
    [ -n "$archive_extras" ] && [ -s "$1" ]
}

# An idle target gives no samples, but its events and counts are still worth having.
archive_keep_measurements() {
    archive_has_extra nettrace || archive_has_extra csv || return 0
    mv "$archive_work/judged" "$archive_work/verdict" &&
        archive_pack "$archive_data" &&
        say "kept the events and counts that were recorded: $(archive_where)"
}
