# kubectl collect: its options, the list of what to record, and the workers that go through it.
# shellcheck disable=SC2034 # the files loaded here share these variables

load kube/route
load kube/record
load kube/left

# These two replace the driver's. WHO is the pod that a worker has in hand.
say() {
    printf 'kubectl-collect: %s%s\n' "${WHO:+$WHO: }" "$1" >&2
}

misuse() {
    say "$1"
    echo "try 'kubectl collect --help'" >&2
    exit 2
}

# kube_words WORD...: prints them quoted for eval, each after a space.
kube_words() {
    for kube_word; do
        printf " '%s'" "$(printf %s "$kube_word" | sed "s/'/'\\\\''/g")"
    done
}

# kubectl, aimed at the cluster and the namespace that the user chose.
kube() {
    eval "kubectl$KUBE_OPTIONS \"\$@\""
}

# kube_ask ARG...: a short request. Its output is in ANSWER, and on failure its complaint.
kube_ask() {
    # Given a timeout, kubectl no longer falls back on a pod's own service account.
    [ -n "${KUBERNETES_SERVICE_HOST-}" ] || set -- --request-timeout=30s "$@"
    ANSWER=$(kube "$@" 2>"$JOB/error") && return
    ANSWER=$(cat "$JOB/error")
    return 1
}

# Options

kube_take_valued() {
    case $1 in
    -[cln]?*) VALUE=${1#-?} VALUE=${VALUE#=} TAKEN=1 kube_option=${1%"${1#-?}"} ;;
    *) option_value "$@" && kube_option=${1%%=*} ;;
    esac
    case $kube_option in
    -p) kube_option=--pid ;;
    -d) kube_option=--duration ;;
    esac
    case $kube_option in
    -c | --container) CONTAINER=$VALUE ;;
    -l | --selector) SELECTOR=$VALUE ;;
    --node) NODE=${VALUE#node/} ;;
    --image) IMAGE=$VALUE ;;
    --cap-add) CAPABILITIES="$CAPABILITIES $(printf %s "$VALUE" | tr 'a-z,' 'A-Z ' | sed s/CAP_//g)" ;;
    --manifest) MANIFEST=$VALUE ;;
    --release) RELEASE=$VALUE ;;
    --jobs) JOBS=$VALUE ;;
    -o | --output) OUTPUT=$VALUE ;;
    -n | --namespace | --context | --kubeconfig | --cluster | --user | --as | --as-group)
        KUBE_OPTIONS=$KUBE_OPTIONS$(kube_words "$kube_option" "$VALUE")
        ;;
    *) START_OPTIONS=$START_OPTIONS$(kube_words "$kube_option=$VALUE") ;;
    esac
    case $kube_option in
    --duration) TIMED=1 ;;
    --pid | --cgroup | --process) TARGETED=1 ;;
    --repeat) [ "$VALUE" = 1 ] || SERIES=1 ;;
    esac
}

kube_take() {
    TAKEN=1
    case ${1%%=*} in
    -h | --help) show_help kubectl-collect ;;
    --version)
        echo "kubectl-collect (perfpipe) $(sed -n 's/^VERSION=//p' "$BIN/collect")" || exit 1
        exit 0
        ;;
    -[cln]* | -[opd] | --container | --selector | --node | --image | --cap-add | --manifest | --release | \
        --jobs | --output | --namespace | --context | --kubeconfig | --cluster | --user | --as | \
        --as-group | --pid | --cgroup | --duration | --rate | --event | --count | --max-size | \
        --buffer-size | --recorder | --stacks | --dotnet-events | --process | --max-memory | \
        --max-cpu | --max-slowdown | --keep | --trigger | --after | --repeat | --on-save)
        kube_take_valued "$@"
        return
        ;;
    esac
    case $1 in
    --force) FORCE=1 ;;
    --ephemeral) EPHEMERAL=1 ;;
    --thread-time | --off-cpu | --locks | --memory | --no-children) START_OPTIONS="$START_OPTIONS $1" ;;
    --wake | --no-wake) START_OPTIONS="$START_OPTIONS $1" WAKE_GIVEN=1 ;;
    --detach) DETACH=1 TIMED=1 ;;
    --fetch | --snapshot | --stop)
        [ -z "$VISIT" ] || misuse "give only one of --fetch, --snapshot and --stop"
        VISIT=${1#--} TIMED=1
        ;;
    -*) misuse "unknown option '$1'" ;;
    *)
        [ -z "$POD" ] || misuse "unexpected argument '$1': name the archive with --output"
        POD=${1#pod/} POD=${POD#pods/}
        case $POD in
        */*) misuse "'$1' is not a pod: choose its pods with -l SELECTOR" ;;
        esac
        ;;
    esac
}

kube_check_options() {
    [ -n "$POD$SELECTOR$NODE" ] || misuse "nothing to record: name a pod, or give -l or --node"
    [ -z "$POD" ] || [ -z "$SELECTOR" ] || misuse "give a pod or -l, not both"
    [ -z "$NODE" ] || [ -z "$EPHEMERAL" ] || misuse "give --node or --ephemeral, not both"
    [ -n "$NODE" ] || [ -z "$MANIFEST" ] || misuse "option '--manifest' needs '--node'"
    [ -z "$VISIT" ] || [ -z "$DETACH$START_OPTIONS$COMMAND" ] ||
        misuse "--$VISIT is for a recording that was left with --detach, and starts none"
    [ -z "$DETACH" ] || [ -z "$COMMAND$OUTPUT" ] ||
        misuse "--detach takes no command, and its --output goes with --fetch, --snapshot or --stop"
    case $SERIES:$OUTPUT in
    1:- | 1:*.zip) misuse "--repeat gives several archives: give --output a folder" ;;
    esac
    case $JOBS in
    *[!0-9]* | 0* | ?????*) misuse "'$JOBS' is not a number of jobs from 1 to 9999" ;;
    esac
    # These go into requests as they are.
    for kube_word in "$POD" "$NODE" "$CONTAINER" "$IMAGE" $CAPABILITIES; do
        case $kube_word in
        *[!A-Za-z0-9._:/@-]*) misuse "'$kube_word' is not a name that Kubernetes allows" ;;
        esac
    done
    if [ "$OUTPUT" = - ]; then
        [ -z "$SELECTOR" ] || misuse "'--output -' holds one archive: with -l, name a folder"
        [ ! -t 1 ] || misuse "an archive is not written to a terminal: redirect stdout"
    fi
}

kube_read_options() {
    POD='' CONTAINER='' SELECTOR='' NODE='' EPHEMERAL='' CAPABILITIES='' MANIFEST='' RELEASE=''
    IMAGE=${KUBECTL_COLLECT_IMAGE-} JOBS=16 OUTPUT='' FORCE=''
    KUBE_OPTIONS='' START_OPTIONS='' COMMAND='' TIMED='' TARGETED='' WAKE_GIVEN=''
    DETACH='' VISIT='' SERIES=''
    while [ $# -gt 0 ]; do
        if [ "$1" = -- ]; then
            [ $# -gt 1 ] || misuse "no command follows '--'"
            COMMAND=$(kube_words "$@") TARGETED=1 TIMED=1
            break
        fi
        kube_take "$@"
        shift "$TAKEN"
    done
    kube_check_options
    [ -z "$COMMAND" ] || [ "$OUTPUT" != - ] ||
        misuse "'--output -' cannot go with a command, which keeps stdout"
}

# What to record, and where it goes

# Sets JOB_NAMES, the names of the pods or of the node, and COUNT.
kube_list_subjects() {
    JOB_NAMES=${POD:-$NODE}
    if [ -n "$NODE" ] && ! kube_ask get node "$NODE" -o name; then
        # One who may not read nodes may still run a pod on one.
        case $ANSWER in *Forbidden*) ;; *) die "cannot find the node '$NODE': $ANSWER" ;; esac
    fi
    if [ -n "$SELECTOR" ]; then
        kube_ask get pods -l "$SELECTOR" -o 'jsonpath={.items[*].metadata.name}' \
            --field-selector "status.phase=Running${NODE:+,spec.nodeName=$NODE}" ||
            die "cannot list the pods: $ANSWER"
        JOB_NAMES=$ANSWER
        [ -n "$JOB_NAMES" ] || die "no running pod${NODE:+ on $NODE} matches '$SELECTOR'" \
            "see 'kubectl get pods --show-labels', and choose the namespace with -n"
    fi
    COUNT=0
    for kube_name in $JOB_NAMES; do COUNT=$((COUNT + 1)); done
    [ "$COUNT" -le "$JOBS" ] || [ -n "$TIMED" ] ||
        die "$COUNT pods match, and only $JOBS are recorded at once: the rest would never begin" \
            "give --duration so that they take turns, or '--jobs $COUNT'"
    [ "$COUNT" -ge "$JOBS" ] || JOBS=$COUNT
}

# kube_place STEM ENDING: prints where a result goes.
kube_place() {
    if [ -z "$OUTPUT" ]; then
        echo "$1-$STAMP.$2"
    elif [ -d "$OUTPUT" ] && [ "$OUTPUT" != - ]; then
        printf '%s\n' "${OUTPUT%/}/$1.$2"
    else
        printf '%s\n' "$OUTPUT"
    fi
}

kube_check_place() {
    if [ -e "$1" ] && [ ! -f "$1" ]; then
        die "cannot write '$1': it is not a regular file" "use '--output -' and redirect stdout"
    elif [ -e "$1" ] && [ -z "$FORCE" ]; then
        die "'$1' exists already" "choose another --output, or add --force to replace it"
    fi
    kube_probe=$(mktemp -- "$1.XXXXXX" 2>/dev/null) ||
        die "cannot write '$1'" "give --output a place that you can write"
    rm -f -- "$kube_probe"
}

kube_check_places() {
    STAMP=$(date +%Y%m%d-%H%M%S)
    [ "$OUTPUT" != - ] && [ -z "$DETACH" ] || return 0
    case $OUTPUT in -*) OUTPUT=./$OUTPUT ;; esac
    case $SELECTOR:$SERIES$VISIT:$OUTPUT in
    *: | ::* | :*:*.zip) ;;
    *) mkdir -p "$OUTPUT" 2>/dev/null ||
        die "cannot make the folder '$OUTPUT'" "with -l or several archives, --output names a folder" ;;
    esac
    [ -z "$SELECTOR" ] || [ -n "$SERIES$VISIT" ] || kube_check_place "$(kube_place merged html)"
    for kube_name in $JOB_NAMES; do
        kube_check_place "$(kube_place "$kube_name" trace.zip)"
    done
}

# The workers

# Takes each job that no other worker has taken. Signals are the main shell's to handle.
kube_work() {
    trap '' INT TERM HUP PIPE
    for JOB_NAME in $JOB_NAMES; do
        JOB=$SCRATCH/jobs/$JOB_NAME
        mkdir "$JOB" 2>/dev/null || continue
        [ -z "$SELECTOR" ] || WHO=$JOB_NAME
        (kube_record) || echo $? >"$JOB/failure"
        kube_settle
    done
}

# This job records, or never will. Once that holds for the whole first turn, says `recording`.
kube_settle() {
    [ -n "$SELECTOR" ] || return 0
    : >"$JOB/settled"
    set -- "$SCRATCH"/jobs/*/settled
    [ $# -ge "$JOBS" ] || return 0
    set -- "$SCRATCH"/jobs/*/recording
    if [ -e "$1" ] && ! kube_is_stopped && mkdir "$SCRATCH/announced" 2>/dev/null; then
        echo "recording $# of $COUNT pods; Ctrl-C stops" >&2
    fi
}

# The main shell has been interrupted, or killed.
kube_is_stopped() {
    [ -e "$SCRATCH/stopped" ] || ! kill -0 $$ 2>/dev/null
}

# Every recording reads descriptor 4 as its stdin, and stops at its end: when we close 3, or die.
kube_on_signal() {
    SIGNALS=$((SIGNALS + 1))
    : >"$SCRATCH/stopped"
    exec 3>&-
    case $SIGNALS in
    1) ;;
    2) say "still fetching what was recorded; one more Ctrl-C abandons it" ;;
    *)
        for kube_pid in "$SCRATCH"/jobs/*/pid; do
            [ ! -s "$kube_pid" ] || WORKERS="$WORKERS $(cat "$kube_pid")"
        done
        # shellcheck disable=SC2086 # a list
        kill -KILL $WORKERS 2>/dev/null
        die "abandoned: what was recorded stays in the pods, in a folder named perfpipe.*"
        ;;
    esac
}

kube_run_workers() {
    mkdir "$SCRATCH/jobs" && mkfifo "$SCRATCH/lifeline" || exit 1
    # shellcheck disable=SC2094 # the two ends of a FIFO
    exec 3<>"$SCRATCH/lifeline" 4<"$SCRATCH/lifeline"
    SIGNALS=0 WORKERS='' kube_started=0
    trap kube_on_signal INT TERM HUP
    trap '' PIPE
    while [ "$kube_started" -lt "$JOBS" ]; do
        (
            exec 3>&-
            kube_work
        ) &
        WORKERS="$WORKERS $!" kube_started=$((kube_started + 1))
    done
    until wait; do :; done
    WORKERS=
}

# After a selector: one flame graph of the archives that came back, and the pods whose did not.
kube_sum_up() {
    kube_missing=
    set --
    for kube_name in $JOB_NAMES; do
        if [ -e "$SCRATCH/jobs/$kube_name/saved" ]; then
            set -- "$@" "$(kube_place "$kube_name" trace.zip)"
        else
            kube_missing="$kube_missing $kube_name"
        fi
    done
    kube_page=$(kube_place merged html) kube_status=0
    if [ $# = 0 ] || [ -n "$SERIES$VISIT$DETACH" ]; then
        :
    elif [ "$(uname -s)" != Linux ]; then
        say "each archive holds its own flamegraph.html; 'collect view' merges them, on Linux"
    elif (trap '' INT TERM HUP && "$BIN/collect" view --format html --output "$kube_page" "$@"); then
        echo "merged $# of $COUNT pods into $kube_page" >&2
    else
        say "cannot draw the merged flame graph: the archives are whole"
        say "fix: give them all to 'collect view --format html', on Linux"
        kube_status=1
    fi
    [ -z "$kube_missing" ] || die "no archive from $((COUNT - $#)) of $COUNT pods:$kube_missing"
    exit "$kube_status"
}

kube_main() {
    WHO=
    kube_read_options "$@"
    command -v kubectl >/dev/null || die "kubectl is not on PATH" "install it"
    for kube_file in "$MANIFEST" "$RELEASE"; do
        [ -z "$kube_file" ] || [ -r "$kube_file" ] || die "cannot read '$kube_file'"
    done
    make_scratch
    JOB=$SCRATCH
    kube_list_subjects
    kube_check_places
    kube_run_workers
    [ -z "$SELECTOR" ] || kube_sum_up
    [ ! -e "$SCRATCH/jobs/$JOB_NAMES/saved" ] || exit 0
    grep -qsx 2 "$SCRATCH/jobs/$JOB_NAMES/failure" && exit 2
    exit 1
}
