# perfcollect's recording options, in any letter case, as ours.
# shellcheck disable=SC2034 # start.sh and its parts read these

perfcollect_count() {
    COUNT=${COUNT:+$COUNT,}$1 MORE_EVENTS=${MORE_EVENTS:+$MORE_EVENTS,}$1
}

# As for perf's --mmap-pages, a bare number counts pages.
perfcollect_buffer_size() {
    case $VALUE in
    0* | ?????????*) ;;
    *[!0-9]*) ;;
    *) VALUE=$((VALUE * 4))k ;;
    esac
    options_check_size
    BUFFER_SIZE=$VALUE
}

# -events takes the name of a set, or a list of the runtime's keywords.
perfcollect_events() {
    perfcollect_mask=0
    set -f
    for perfcollect_word in $(printf %s "$VALUE" | tr ',[:upper:]' ' [:lower:]'); do
        case $perfcollect_word in
        lttng_kernel_*)
            misuse "-events: there are no LTTng kernel events: use --thread-time, or --event TRACEPOINT"
            ;;
        dotnetruntime*_*)
            while read -r perfcollect_keyword perfcollect_bits; do
                [ "dotnetruntime_$perfcollect_keyword" != "$perfcollect_word" ] || break
            done <"$SHARE/perfcollect-keywords.tsv"
            [ -n "$perfcollect_keyword" ] ||
                misuse "-events: unknown keyword '$perfcollect_word': use --dotnet-events PROVIDER:KEYWORDS:LEVEL"
            perfcollect_mask=$((perfcollect_mask | perfcollect_bits))
            ;;
        *:*) DOTNET_EVENTS=$VALUE && break ;;
        *) DOTNET_EVENTS=${DOTNET_EVENTS:+$DOTNET_EVENTS,}$perfcollect_word ;;
        esac
    done
    set +f
    [ "$perfcollect_mask" = 0 ] || DOTNET_EVENTS=${DOTNET_EVENTS:+$DOTNET_EVENTS,}$(
        printf 'Microsoft-Windows-DotNETRuntime:0x%x:5' "$perfcollect_mask"
    )
}

# Takes the first argument, and its value. Sets TAKEN.
perfcollect_take() {
    perfcollect_option=$(printf %s "$1" | tr '[:upper:]' '[:lower:]')
    case $perfcollect_option in
    -pid) option_value "$@" && target_take --pid "$VALUE" ;;
    -collectsec) option_value "$@" && options_check_duration && DURATION=$VALUE ;;
    -buffersize) option_value "$@" && perfcollect_buffer_size ;;
    -events) option_value "$@" && perfcollect_events ;;
    -threadtime) MODE=thread-time ;;
    -offcpu) [ "$MODE" = thread-time ] || MODE=off-cpu ;;
    -system) perfcollect_count major-faults,minor-faults ;;
    -hwevents) perfcollect_count cycles,instructions,branches,cache-misses ;;
    -nolttng) NO_DOTNET=1 ;;
    -noperf) EVENTS_ONLY=1 ;;
    -gccollectonly) EVENTS_ONLY=1 DOTNET_EVENTS=gc-collect ;;
    -gconly) EVENTS_ONLY=1 DOTNET_EVENTS=gc ;;
    -gcwithheap) EVENTS_ONLY=1 DOTNET_EVENTS=gc-heap ;;
    -rawevents)
        misuse "'$1' names LTTng tracepoints: use --dotnet-events PROVIDER:KEYWORDS:LEVEL instead"
        ;;
    -perfopt)
        misuse "'$1' has no equivalent: use --rate, --event or --stacks, or pipe perf into idinject"
        ;;
    -processfilter | -graphtype | -viewer) misuse "'$1' is an option of 'collect view'" ;;
    *) misuse "unknown option '$1'" ;;
    esac
}
