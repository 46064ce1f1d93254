# collect livetrace: prints .NET events as they happen.

verb_livetrace() {
    livetrace_events='' livetrace_kind='' livetrace_target='' livetrace_duration=''
    while [ $# -gt 0 ]; do
        # perfcollect's options have one dash, and any letter case.
        livetrace_option=$(printf '%s\n' "${1%%=*}" | tr '[:upper:]' '[:lower:]')
        case $livetrace_option in
        --pid | -pid) option_value "$@" && livetrace_set_target --pid ;;
        --process | --cgroup | --container) option_value "$@" && livetrace_set_target "$livetrace_option" ;;
        --events | --dotnet-events | -events)
            option_value "$@"
            livetrace_events=${livetrace_events:+$livetrace_events,}$VALUE
            ;;
        --duration | -collectsec) option_value "$@" && livetrace_duration=$VALUE ;;
        -*) misuse "unknown option '$1'" ;;
        '' | *[!0-9,]*) misuse "unexpected argument '$1': give the process as --pid PID" ;;
        *) VALUE=$1 TAKEN=1 && livetrace_set_target --pid ;;
        esac
        shift "$TAKEN"
    done
    exec "$BIN/dotnetrec" --print ${livetrace_events:+--events "$livetrace_events"} \
        ${livetrace_kind:+"$livetrace_kind" "$livetrace_target"} \
        ${livetrace_duration:+--duration "$livetrace_duration"}
}

livetrace_set_target() {
    [ -z "$livetrace_kind" ] || misuse "give one target: several pids go as --pid PID,PID"
    livetrace_kind=$1 livetrace_target=$VALUE
}
