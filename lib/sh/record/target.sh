# What is to be recorded. Only this file sets PIDS, PROCESSES, CGROUP, CONTAINER and TARGET_NAME.
# shellcheck disable=SC2034 # the recording's other parts read these

PIDS='' PROCESSES='' CGROUP='' CONTAINER='' TARGET_NAME='' NO_CHILDREN=''

# with_target COMMAND...: runs it with the target's options appended.
with_target() {
    [ -n "$CGROUP" ] || set -- "$@" ${CONTAINER:+--container "$CONTAINER"}
    "$@" ${PIDS:+--pid "$PIDS"} ${PROCESSES:+--process "$PROCESSES"} ${CGROUP:+--cgroup "$CGROUP"} \
        ${NO_CHILDREN:+--no-children}
}

target_is_given() {
    [ -n "$PIDS$PROCESSES$CGROUP$CONTAINER" ]
}

# target_add_pids LIST: between commas, or between spaces as pidof prints them.
target_add_pids() {
    case ,$1, in
    *[!0-9,[:space:]]* | *,,* | *[!0-9]0*) misuse "'$1' is not a list of process ids" ;;
    *[0-9]*) ;;
    *) misuse "'$1' is not a list of process ids" ;;
    esac
    for target_word in $1; do
        target_word=${target_word#,}
        [ -z "$target_word" ] || PIDS=${PIDS:+$PIDS,}${target_word%,}
    done
}

# target_take OPTION [VALUE]
target_take() {
    case $1 in
    --pid) target_add_pids "$2" ;;
    --process)
        case $2 in *[!,[:space:]]*) ;; *) misuse "--process needs a name, such as nginx or app.jar" ;; esac
        PROCESSES=${PROCESSES:+$PROCESSES,}$2
        ;;
    --cgroup) CGROUP=$2 ;;
    --container) CONTAINER=$2 ;;
    --no-children) NO_CHILDREN=1 ;;
    esac
}

# target_check_options [COMMAND]...
target_check_options() {
    case ${PIDS:+x}${PROCESSES:+x}${CGROUP:+x}${CONTAINER:+x}${1+x} in
    xx*) misuse "give only one of --pid, --process, --cgroup, --container and a command" ;;
    esac
    [ -z "$NO_CHILDREN" ] || [ -n "$PIDS$PROCESSES${1+x}" ] ||
        misuse "--no-children needs --pid, --process or a command"
}

# target_resolve [COMMAND]...: turns containers into their ids, and a lone one into its cgroup,
# or exits.
target_resolve() {
    if [ -n "$CONTAINER" ]; then
        TARGET_NAME="container $(printf %s "$CONTAINER" | tr -s '\n' ,)"
        CONTAINER=$("$BIN/proctarget" --container "$CONTAINER" --ids) || exit 1
        case $CONTAINER in
        *,*) ;;
        *) CGROUP=$("$BIN/proctarget" --container "$CONTAINER" --folder) || exit 1 ;;
        esac
    elif [ -n "$PROCESSES" ]; then
        "$BIN/proctarget" --process "$PROCESSES" || exit 1
        TARGET_NAME="process $PROCESSES"
    elif [ -n "$CGROUP" ]; then
        CGROUP=$("$BIN/proctarget" --cgroup "$CGROUP" --folder) || exit 1
        TARGET_NAME="cgroup $CGROUP"
    elif [ -n "$PIDS" ]; then
        target_found=$("$BIN/proctarget" --pid "$PIDS" --pids) || exit 1
        [ -n "$target_found" ] || die "the target is no running process" "give the pid of one: see 'ps'"
        PIDS=
        target_add_pids "$target_found"
        TARGET_NAME="pid $PIDS"
    elif [ $# -gt 0 ]; then
        "$BIN/perflaunch" --check -- "$1" || exit 1
        TARGET_NAME="'${1##*/}'"
    else
        TARGET_NAME='every process in sight'
    fi
}
