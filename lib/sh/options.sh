# Reads the options of `collect start`, and refuses those that contradict each other.
# shellcheck disable=SC2034 # start.sh and its parts read these

options_defaults() {
    NAME='' OUTPUT='' FORCE='' DETACH='' DETACHED=''
    PIDS='' CGROUP='' CONTAINER='' DURATION='' MAX_SIZE=2G BUFFER_SIZE=''
    RATE='' EVENT='' MORE_EVENTS='' COUNT='' RECORDER=auto STACKS=auto MODE=cpu WAKE=auto
    DOTNET_EVENTS='' DOTNET_OPTIONAL='' EVENTS_ONLY='' NO_DOTNET=''
}

# options_choice OPTION WORD...: refuses a $VALUE that is none of the words.
options_choice() {
    options_name=${1%%=*}
    shift
    for options_word; do
        [ "$VALUE" != "$options_word" ] || return 0
    done
    misuse "option '$options_name' takes one of: $*; not '$VALUE'"
}

options_add_pids() {
    case ,$VALUE, in
    *[!0-9,]* | *,,* | *,0*) misuse "'$VALUE' is not a list of process ids" ;;
    esac
    PIDS=${PIDS:+$PIDS,}$VALUE
}

options_set_duration() {
    case $VALUE in
    *[!0-9.]* | *.*.* | *.) ;;
    *[1-9]*) "$BIN/procwait" --duration "$VALUE" --help >/dev/null 2>&1 && DURATION=$VALUE && return ;;
    esac
    misuse "'$VALUE' is not a number of seconds above zero"
}

options_set_rate() {
    case $VALUE in
    100000) ;;
    *[!0-9]* | 0* | ??????*) misuse "'$VALUE' is not a rate from 1 to 100000 a second" ;;
    esac
    RATE=$VALUE
}

options_check_size() {
    case $VALUE in
    *[1-9]*) "$BIN/spool" --max-size "$VALUE" --help >/dev/null 2>&1 && return ;;
    esac
    misuse "'$VALUE' is not a size above zero, such as 500M"
}

options_set_mode() {
    [ "$MODE" = cpu ] || [ "$MODE" = "$1" ] ||
        misuse "give --thread-time or --off-cpu, not both: thread time includes blocked time"
    MODE=$1
}

options_take_valued() {
    option_value "$@"
    case ${1%%=*} in
    --pid) options_add_pids ;;
    --cgroup) CGROUP=$VALUE ;;
    --container) CONTAINER=$VALUE ;;
    --duration) options_set_duration ;;
    --rate) options_set_rate ;;
    --event) EVENT=$VALUE ;;
    --count) COUNT=${COUNT:+$COUNT,}$VALUE ;;
    --max-size) options_check_size && MAX_SIZE=$VALUE ;;
    --buffer-size) options_check_size && BUFFER_SIZE=$VALUE ;;
    --recorder) options_choice "$1" auto perf builtin ptrace && RECORDER=$VALUE ;;
    --stacks) options_choice "$1" auto fp dwarf && STACKS=$VALUE ;;
    --dotnet-events) DOTNET_EVENTS=$VALUE ;;
    --output) OUTPUT=$VALUE ;;
    # The driver passes these two to itself when it starts again.
    --ignored-signals) IGNORED_SIGNALS=$VALUE ;;
    --detached-in) DETACHED=$VALUE ;;
    esac
}

# Takes the first argument, and its value. Sets TAKEN.
options_take() {
    TAKEN=1
    case $1 in
    --thread-time | --off-cpu) options_set_mode "${1#--}" && return ;;
    --wake) WAKE=yes && return ;;
    --no-wake) WAKE=no && return ;;
    --detach) DETACH=1 && return ;;
    --force) FORCE=1 && return ;;
    esac
    case ${1%%=*} in
    --pid | --cgroup | --container | --duration | --rate | --event | --count | --max-size | \
        --buffer-size | --recorder | --stacks | --dotnet-events | --output | --ignored-signals | \
        --detached-in)
        options_take_valued "$@"
        ;;
    --*) misuse "unknown option '$1'" ;;
    -*)
        load perfcollect
        perfcollect_take "$@"
        ;;
    *)
        [ -n "$1" ] || misuse "NAME is empty"
        [ -z "$NAME" ] || misuse "unexpected argument '$1': a command goes after '--'"
        NAME=$1
        ;;
    esac
}

# options_check [COMMAND]...
options_check() {
    case ${PIDS:+x}${CGROUP:+x}${CONTAINER:+x}${1+x} in
    xx*) misuse "give only one of --pid, --cgroup, --container and a command" ;;
    esac
    if [ "$OUTPUT" = - ]; then
        [ $# = 0 ] || misuse "'--output -' cannot go with a command, which keeps stdout"
        [ -z "$DETACH" ] || misuse "'--output -' cannot go with --detach"
        [ ! -t 1 ] || misuse "an archive is not written to a terminal: redirect stdout"
    fi
    case $MODE:${EVENT%:u} in
    cpu:* | *: | *:cpu-clock | *:task-clock) ;;
    *) misuse "--$MODE measures time, and cannot go with '--event $EVENT'" ;;
    esac
    # perfcollect records .NET's events unless told not to.
    if [ -z "$DOTNET_EVENTS$NO_DOTNET" ] && { [ "$VERB" = collect ] || [ -n "$EVENTS_ONLY" ]; }; then
        DOTNET_EVENTS=default
        [ -n "$EVENTS_ONLY" ] || DOTNET_OPTIONAL=1
    fi
    [ -z "$NO_DOTNET" ] || [ -z "$DOTNET_EVENTS$EVENTS_ONLY" ] ||
        misuse "-nolttng leaves out the .NET events that another option asks for"
    [ -z "$EVENTS_ONLY" ] || [ "$MODE" = cpu ] ||
        misuse "$MODE needs the samples that -noperf and the -gc options leave out"
}

# Sets the variables above, and OPTIONS_TAKEN: the number of arguments before the command.
options_read() {
    options_defaults
    OPTIONS_TAKEN=$#
    while [ $# -gt 0 ]; do
        if [ "$1" = -- ]; then
            shift
            [ $# -gt 0 ] || misuse "no command follows '--'"
            break
        fi
        options_take "$@"
        shift "$TAKEN"
    done
    OPTIONS_TAKEN=$((OPTIONS_TAKEN - $#))
    options_check "$@"
}
