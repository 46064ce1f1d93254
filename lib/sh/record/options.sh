# Reads the options of `collect start`, and refuses those that contradict each other.
# shellcheck disable=SC2034 # start.sh and its parts read these

NAME='' OUTPUT='' FORCE='' DETACH='' DETACHED=''
DURATION='' MAX_SIZE=2G BUFFER_SIZE='' MAX_MEMORY='' MAX_CPU='' MAX_SLOWDOWN=''
RATE='' EVENT='' MORE_EVENTS='' COUNT='' RECORDER=auto STACKS=auto MODE=cpu WAKE=auto
DOTNET_EVENTS='' DOTNET_OPTIONAL='' EVENTS_ONLY='' NO_DOTNET=''

# options_choice OPTION WORD...: refuses a $VALUE that is none of the words.
options_choice() {
    options_name=${1%%=*}
    shift
    for options_word; do
        [ "$VALUE" != "$options_word" ] || return 0
    done
    misuse "option '$options_name' takes one of: $*; not '$VALUE'"
}

# options_accepts TOOL OPTION: whether the tool would take $VALUE for that option.
options_accepts() {
    "$BIN/$1" "$2" "$VALUE" --help >/dev/null 2>&1
}

options_check_duration() {
    options_accepts procwait --duration ||
        misuse "'$VALUE' is not a number of seconds above zero, or a time such as 500ms, 30s, 2m or 1h"
}

options_set_recorder() {
    # shellcheck disable=SC2046 # one word a line
    [ "$VALUE" = auto ] || options_choice --recorder $("$BIN/recplan" --recorders)
    RECORDER=$VALUE
}

options_set_rate() {
    case $VALUE in
    100000) ;;
    *[!0-9]* | 0* | ??????*) misuse "'$VALUE' is not a rate from 1 to 100000 a second" ;;
    esac
    RATE=$VALUE
}

options_check_size() {
    options_accepts spool --max-size || misuse "'$VALUE' is not a size above zero, such as 500M"
}

options_set_max_cpu() {
    options_accepts recbudget --max-cpu || misuse "'$VALUE' is not a percentage of one core, such as 5"
    MAX_CPU=$VALUE
}

options_set_max_slowdown() {
    options_accepts memrec --max-slowdown || misuse "'$VALUE' is not a percentage from 1 to 100"
    MAX_SLOWDOWN=$VALUE
}

options_set_mode() {
    case $MODE:$1 in
    cpu:* | "$1:$1") ;;
    locks:* | *:locks | memory:* | *:memory) misuse "give --$MODE or --$1, not both" ;;
    esac
    [ "$MODE" = cpu ] || [ "$MODE" = "$1" ] ||
        misuse "give --thread-time or --off-cpu, not both: thread time includes blocked time"
    MODE=$1
}

# An unquoted $(pidof NAME) gives several words. A number that is no process is still the NAME.
options_take_pids() {
    target_take --pid "$VALUE"
    shift "$TAKEN"
    for options_word; do
        case $options_word in '' | *[!0-9]*) break ;; esac
        [ -d "/proc/$options_word" ] || break
        target_take --pid "$options_word"
        TAKEN=$((TAKEN + 1))
    done
}

options_take_valued() {
    option_value "$@"
    case ${1%%=*} in
    --process | --cgroup | --container) target_take "${1%%=*}" "$VALUE" ;;
    -p | --pid) options_take_pids "$@" ;;
    -d | --duration) options_check_duration && DURATION=$VALUE ;;
    --keep | --trigger | --after | --repeat | --on-save) flight_take "${1%%=*}" ;;
    --rate) options_set_rate ;;
    --event) EVENT=$VALUE ;;
    --count) COUNT=${COUNT:+$COUNT,}$VALUE ;;
    --max-size) options_check_size && MAX_SIZE=$VALUE ;;
    --buffer-size) options_check_size && BUFFER_SIZE=$VALUE ;;
    --max-memory) options_check_size && MAX_MEMORY=$VALUE ;;
    --max-cpu) options_set_max_cpu ;;
    --max-slowdown) options_set_max_slowdown ;;
    --recorder) options_set_recorder ;;
    --stacks) options_choice "$1" auto fp dwarf && STACKS=$VALUE ;;
    --dotnet-events) DOTNET_EVENTS=$VALUE ;;
    -o | --output) OUTPUT=$VALUE ;;
    # The driver passes these two to itself when it starts again.
    --ignored-signals) IGNORED_SIGNALS=$VALUE ;;
    --detached-in) DETACHED=$VALUE ;;
    esac
}

# Takes the first argument, and its value. Sets TAKEN.
options_take() {
    TAKEN=1
    case $1 in
    --thread-time | --off-cpu | --memory) options_set_mode "${1#--}" && return ;;
    --locks) options_set_mode locks && return ;;
    --wake) WAKE=yes && return ;;
    --no-wake) WAKE=no && return ;;
    --no-children) target_take "$1" && return ;;
    -[pdo]) options_take_valued "$@" && return ;;
    --detach) DETACH=1 && return ;;
    --force) FORCE=1 && return ;;
    esac
    case ${1%%=*} in
    --pid | --cgroup | --container | --duration | --rate | --event | --count | --max-size | \
        --buffer-size | --recorder | --stacks | --dotnet-events | --output | --ignored-signals | \
        --detached-in | --max-memory | --max-cpu | --process | --keep | --trigger | --after | \
        --repeat | --on-save | --max-slowdown)
        options_take_valued "$@"
        ;;
    --*) misuse "unknown option '$1'" ;;
    -*)
        load record/perfcollect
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
    target_check_options "$@"
    flight_check_options
    if [ "$OUTPUT" = - ]; then
        [ $# = 0 ] || misuse "'--output -' cannot go with a command, which keeps stdout"
        [ -z "$DETACH" ] || misuse "'--output -' cannot go with --detach"
        [ ! -t 1 ] || misuse "an archive is not written to a terminal: redirect stdout"
    fi
    if [ "$MODE" = memory ]; then
        [ -z "$EVENT" ] || misuse "--memory has its own events: choose one with 'collect view --event'"
        [ "$RECORDER" = auto ] || misuse "--memory has a recorder of its own: leave out --recorder"
    else
        [ -z "$MAX_SLOWDOWN" ] || misuse "--max-slowdown goes with --memory"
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
