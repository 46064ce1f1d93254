# collect merge: adds to a trace the symbols that could not be read where it was recorded.

load verbs/trace
load record/archive

verb_merge() {
    merge_parse "$@"
    merge_check_source
    trace_open "$merge_file" raw
    merge_choose_output
    merge_take_stock
    merge_add_symbols
    merge_refuse_loss
    merge_write
    if [ "$merge_output" = - ]; then
        merge_report >&2
    else
        merge_report
    fi
}

merge_parse() {
    merge_file='' merge_root='' merge_pid='' merge_ids_only='' merge_output='' merge_options=1
    while [ $# -gt 0 ]; do
        TAKEN=1
        case $merge_options:$1 in
        1:--) merge_options='' ;;
        1:--root | 1:--root=*) option_value "$@" && merge_root=$VALUE ;;
        1:--pid | 1:--pid=*) option_value "$@" && merge_pid=$VALUE ;;
        1:--output | 1:--output=*) option_value "$@" && merge_output=$VALUE ;;
        1:--image-ids-only | 1:[-/][Ii][Mm][Aa][Gg][Ee][Ii][Dd][Ss][Oo][Nn][Ll][Yy])
            merge_ids_only=1
            ;;
        1:-?*) misuse "unknown option '$1'" ;;
        *)
            [ -z "$merge_file" ] || misuse "unexpected argument '$1': only one trace is merged"
            merge_file=$1
            ;;
        esac
        shift "$TAKEN"
    done
    [ -n "$merge_file" ] || misuse "no trace given"
    [ -z "$merge_root" ] || [ -z "$merge_pid" ] || misuse "give --root or --pid, not both"
    case $merge_pid in
    0* | *[!0-9]*) misuse "bad --pid '$merge_pid': not a process id" ;;
    esac
    [ "$merge_output" != - ] || [ ! -t 1 ] ||
        misuse "will not write a trace to a terminal: redirect it, or name a file"
}

merge_check_source() {
    [ -z "$merge_root" ] || [ -d "$merge_root" ] ||
        die "cannot use '$merge_root' as the root: it is not a folder" \
            "name the folder that holds the container's files, or one of its processes with --pid"
    [ -z "$merge_pid" ] || [ -d "/proc/$merge_pid" ] ||
        die "cannot use the root of process $merge_pid: No such process" \
            "name a running process of the container, or its files with --root DIR"
}

# Sets merge_output, merge_in_place, and merge_form to "archive" or "perf".
merge_choose_output() {
    case $TRACE_KIND in
    archive | perfcollect | perf) ;;
    *) die "cannot merge '$merge_file': it holds no mappings" "give the perf.data or the archive" ;;
    esac
    [ -n "$TRACE_DATA" ] || die "cannot merge '$merge_file': it holds no samples"
    [ "$TRACE_KIND" != perfcollect ] || [ -s "$TRACE_FOLDER/perf.data" ] ||
        die "cannot merge '$merge_file': it has only text, and no perf.data"
    merge_in_place=''
    if [ -z "$merge_output" ]; then
        if [ ! -f "$merge_file" ] || [ -n "$TRACE_ENCODED" ]; then
            misuse "'$merge_file' is not a file that can be replaced: give --output FILE"
        fi
        merge_output=$(readlink -f -- "$merge_file") || exit 1
        merge_in_place=1
    fi
    case $TRACE_KIND:$merge_in_place:$merge_output in
    perf::*.zip) merge_form=archive ;;
    perf:*) merge_form=perf ;;
    *) merge_form=archive ;;
    esac
    [ ! -d "$merge_output" ] || die "cannot write '$merge_output': it is a folder" "name a file"
    merge_folder=$(dirname -- "$merge_output")
    merge_is_stream || [ -w "$merge_folder" ] ||
        die "cannot write '$merge_output': its folder is missing or read-only" \
            "name another place with --output FILE"
}

merge_is_stream() {
    case $merge_output in
    - | /dev/stdout | /dev/fd/*) ;;
    *) [ -e "$merge_output" ] && [ ! -f "$merge_output" ] ;;
    esac
}

# Gives the merge a store of its own, which begins with what the trace has, and measures that.
merge_take_stock() {
    merge_store=$SCRATCH/symbols
    if [ "$TRACE_KIND" = archive ] && [ ! -d "$merge_file" ]; then
        merge_store=$TRACE_STORE
    else
        "$BIN/symembed" --extract --store "$merge_store" --from "$TRACE_STORE" -- "$TRACE_DATA" ||
            exit 1
    fi
    grep -v "^problem$(printf '\t')store-failed" "$TRACE_NOTES" >"$SCRATCH/notes"
    merge_measure "$TRACE_DATA" "$merge_store" before
    [ "$TRACE_KIND" = perfcollect ] || return 0
    for merge_text in "$TRACE_FOLDER"/*.data.txt; do
        [ -s "$merge_text" ] || continue
        PERFPIPE_NOTES=/dev/null "$BIN/scriptimport" --store "$SCRATCH/text-symbols" "$merge_text" \
            >"$SCRATCH/text.data" && merge_measure "$SCRATCH/text.data" "$SCRATCH/text-symbols" before
    done
}

# merge_measure DATA STORE NAME: $SCRATCH/NAME gets the share named, and the modules that lack names.
merge_measure() {
    PERFPIPE_NOTES=/dev/null "$BIN/tracecheck" --store "$2" --unnamed -- "$1" >"$SCRATCH/$3" ||
        die "cannot merge '$merge_file': it holds no samples that can be read"
}

# merge_stage TOOL [ARG]...: a pipeline's status is only its last command's.
merge_stage() {
    merge_tool=$1
    shift
    PERFPIPE_NOTES=$SCRATCH/found "$BIN/$merge_tool" "$@" || true >"$SCRATCH/failed"
}

merge_stamp() {
    merge_stage idinject ${merge_root:+--root "$merge_root"} ${merge_pid:+--pid "$merge_pid"} \
        "$@" -- "$TRACE_DATA"
}

merge_name_jit() {
    set -- --store "$merge_store" ${merge_root:+--root "$merge_root"}
    if [ "$TRACE_KIND" = perfcollect ]; then
        for merge_map in "$TRACE_FOLDER"/perf-*[0-9].map; do
            merge_owner=${merge_map##*/perf-}
            [ ! -f "$merge_map" ] || set -- "$@" --jit "${merge_owner%.map}=$merge_map"
        done
    fi
    merge_stage jitmapmerge "$@"
}

# A perf.data keeps its stack snapshots, since a later merge may find more to walk them with.
# An archive may not hold them.
merge_add_symbols() {
    merge_data=$SCRATCH/merged.data
    true >"$SCRATCH/found"
    case $merge_form:$merge_ids_only in
    perf:1) merge_stamp --store "$merge_store" --ids-only ;;
    perf:) merge_stamp --store "$merge_store" | merge_name_jit ;;
    archive:1)
        merge_stamp --store "$SCRATCH/frames" | merge_stage stackwalk --store "$SCRATCH/frames"
        ;;
    archive:)
        merge_stamp --store "$merge_store" | merge_stage stackwalk --store "$merge_store" |
            merge_name_jit
        ;;
    esac >"$merge_data"
    [ ! -e "$SCRATCH/failed" ] || die "'$merge_file' was left as it is"
    while IFS=$(printf '\t') read -r merge_kind merge_code merge_cause merge_fix; do
        case $merge_kind:$merge_code in
        problem:store-failed) die "$merge_cause" "set TMPDIR to a folder with free space" ;;
        problem:jit-*) say "warning: $merge_cause" && say "fix: $merge_fix" ;;
        problem:truncated) say "warning: $merge_cause" ;;
        esac
        # No later merge mends these, so the verdict keeps them.
        case $merge_kind:$merge_code in
        problem:truncated | problem:jit-reused | problem:jit-clock)
            PERFPIPE_NOTES=$SCRATCH/notes note_problem "$merge_code" "$merge_cause" "$merge_fix"
            ;;
        esac
    done <"$SCRATCH/found"
    merge_measure "$merge_data" "$merge_store" after
    read -r merge_before <"$SCRATCH/before"
    read -r merge_after <"$SCRATCH/after"
}

# perfcollect's names are only in its text, which is made afresh here.
merge_refuse_loss() {
    [ "$TRACE_KIND:$merge_in_place" = perfcollect:1 ] || return 0
    [ "${merge_after%.*}" -ge "${merge_before%.*}" ] ||
        die "'$merge_file' was left as it is: it has $merge_before% named, and the files here name $merge_after%" \
            "merge where its binaries are, give --root DIR or --pid PID, or write a copy with --output FILE"
}

merge_write() {
    merge_owner='' merge_mode='' merge_kept=''
    if [ -n "$merge_in_place" ]; then
        merge_owner=$(stat -c %u:%g -- "$merge_output")
        merge_mode=$(stat -c %a -- "$merge_output")
        [ "$TRACE_KIND" != perfcollect ] || merge_keep_original
    fi
    if [ "$merge_form" = archive ]; then
        ARCHIVE_QUIET=1 archive_write "$TRACE_NAME" "$merge_data" "$merge_store" "$SCRATCH/notes" \
            "$TRACE_FOLDER" "$merge_output" || exit 1
    else
        merge_write_perf_data
    fi
    # Root in a container must not take the file from the user outside.
    [ -z "$merge_owner" ] || chown "$merge_owner" -- "$merge_output" 2>/dev/null
    [ -z "$merge_mode" ] || chmod "$merge_mode" -- "$merge_output" 2>/dev/null
    return 0
}

# Its LTTng events and other folders have no place in our archive.
merge_keep_original() {
    merge_kept=$merge_folder/$TRACE_NAME.perfcollect.zip
    cmp -s -- "$merge_output" "$merge_kept" && return
    [ ! -e "$merge_kept" ] ||
        die "cannot keep the original as '$merge_kept': it exists" "move it, or give --output FILE"
    ln -- "$merge_output" "$merge_kept" 2>/dev/null || cp -p -- "$merge_output" "$merge_kept" ||
        exit 1
}

merge_write_perf_data() {
    if merge_is_stream; then
        "$BIN/symembed" --store "$merge_store" "$merge_data" >"$SCRATCH/output" || exit 1
        if [ "$merge_output" = - ]; then
            cat "$SCRATCH/output"
        else
            cat "$SCRATCH/output" >"$merge_output"
        fi || exit 1
        return
    fi
    merge_partial=$(mktemp -- "$merge_folder/.partial-XXXXXX") ||
        die "cannot write '$merge_output'" "name another place with --output FILE"
    trap 'rm -rf "$SCRATCH" "$merge_partial"' EXIT
    { "$BIN/symembed" --store "$merge_store" "$merge_data" >"$merge_partial" &&
        mv -f -- "$merge_partial" "$merge_output"; } ||
        die "cannot write '$merge_output'" "name another place with --output FILE"
}

merge_report() {
    merge_shown=$merge_output
    [ -z "$merge_in_place" ] || merge_shown=$merge_file
    printf 'merged %s: %s%% of samples named before, %s%% after%s\n' "$merge_shown" \
        "$merge_before" "$merge_after" "${merge_ids_only:+ (build-ids only, no symbols)}" || exit 1
    [ -z "$merge_kept" ] || printf 'the original is kept as %s\n' "$merge_kept"
    merge_missing='' merge_lacks_file=''
    tail -n +2 "$SCRATCH/after" >"$SCRATCH/missing"
    while IFS=$(printf '\t') read -r merge_share merge_module merge_id; do
        [ -n "$merge_missing" ] || echo 'still missing:'
        merge_missing=1
        case $merge_module in
        //anon | /memfd:doublemapper* | *.dll) ;;
        *) merge_lacks_file=1 ;;
        esac
        printf '%8s%%  %s%s%s\n' "$merge_share" "$merge_module" "${merge_id:+  build-id $merge_id}" \
            "$(merge_why "$merge_module")"
    done <"$SCRATCH/missing"
    [ -z "$merge_lacks_file" ] ||
        echo "fix: merge again where those files are, or give debug files to 'collect view --symbols DIR'"
}

# merge_why MODULE: what idinject said of it, if anything.
merge_why() {
    while IFS=$(printf '\t') read -r _ merge_code merge_cause; do
        case $merge_code:$merge_cause in
        "unread:$1: "*) printf '  (%s)' "${merge_cause#"$1: "}" && return ;;
        esac
    done <"$SCRATCH/found"
}
