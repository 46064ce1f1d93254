# The plan that recplan makes, and when to ask it for another. This file knows no recorder.
# shellcheck disable=SC2034 # the recording's other parts read the PLAN_ variables

PLAN_PROGRAM='' PLAN_SUMMARY='.NET events only' PLAN_ADVICE='' PLAN_RINGS='' PLAN_GIVES_WAY=''
PLAN_FOREIGN='' PLAN_COUNTER='' PLAN_SNAPSHOTS=''
plan_fields='' plan_recorder='' plan_misses_threads='' plan_failed='' plan_threads=''

plan_take_field() {
    case $1 in
    say) say "$2" ;;
    recorder)
        plan_recorder=$2 plan_misses_threads=''
        PLAN_RINGS='' PLAN_GIVES_WAY='' PLAN_FOREIGN=''
        ;;
    program) PLAN_PROGRAM=$2 ;;
    summary) PLAN_SUMMARY=$2 ;;
    advice) PLAN_ADVICE=$2 ;;
    rings) PLAN_RINGS=$2 ;;
    snapshots) PLAN_SNAPSHOTS=1 ;;
    counter) PLAN_COUNTER=1 ;;
    gives-way) PLAN_GIVES_WAY=1 ;;
    foreign) PLAN_FOREIGN=1 ;;
    misses-threads) plan_misses_threads=1 ;;
    esac
}

# plan_make [OPTION OF recplan]...: fails, after the cause and the fix, if nothing can record.
plan_make() {
    [ "$MODE" = cpu ] || set -- "--$MODE" "$@"
    [ "$MODE:$WAKE" != memory:no ] || set -- --no-wake "$@"
    # shellcheck disable=SC2086 # several options
    plan_fields=$(with_target "$BIN/recplan" --recorder "$RECORDER" --stacks "$STACKS" \
        ${EVENT:+--event "$EVENT"} ${RATE:+--rate "$RATE"} ${MORE_EVENTS:+--also "$MORE_EVENTS"} \
        ${BUFFER_SIZE:+--buffer-size "$BUFFER_SIZE"} ${BUDGET_RINGS:+--max-rings "$BUDGET_RINGS"} \
        ${BUDGET_RATE:+--max-rate "$BUDGET_RATE"} ${LAUNCH_PROGRAM:+--command "$LAUNCH_PROGRAM"} \
        $plan_failed "$@")
    plan_status=$?
    each_field plan_take_field "$plan_fields"
    return "$plan_status"
}

# plan_make_another WHY: one without the recorder that was just tried.
plan_make_another() {
    plan_failed="$plan_failed --failed $plan_recorder"
    plan_make --because "$1"
}

# Whether another recorder should be tried, after this one did not start.
plan_has_fallback() {
    [ "$RECORDER" = auto ] && [ -z "$PLAN_FOREIGN" ]
}

plan_become_field() {
    plan_key=$1
    shift
    case $plan_key in
    environment) [ $# = 0 ] || export "${@?}" ;;
    command)
        printf '%s\n' "$*" >"$WORK/command"
        exec "$@" </dev/null
        ;;
    esac
}

# Becomes the recorder: run it in a subshell.
plan_run_recorder() {
    each_field plan_become_field "$plan_fields"
}

# plan_each_stage FUNCTION: calls it with the words of each stage that follows the recorder.
plan_each_stage() {
    plan_callback=$1
    each_field plan_stage_field "$plan_fields"
}

plan_stage_field() {
    [ "$1" = stage ] || return 0
    shift
    "$plan_callback" "$@"
}

plan_list_threads() {
    plan_threads=
    [ -z "$plan_misses_threads" ] || plan_threads=$(with_target "$BIN/recplan" --threads 2>/dev/null)
}

# plan_lost_threads FAILED: whether to start again, because the recorder listed the target's threads
# long before it attached to them. It never samples one that began in between, and it fails if one
# ended. Sets PLAN_WHY.
plan_lost_threads() {
    plan_before=$plan_threads
    plan_list_threads
    case $plan_threads in '' | "$plan_before") return 1 ;; esac
    # Threads have only ended if there are fewer, and the highest id is no higher.
    [ -n "$1" ] || [ "${plan_threads%% *}" -ge "${plan_before%% *}" ] ||
        [ "${plan_threads##* }" -gt "${plan_before##* }" ] || return
    PLAN_WHY="threads began or ended while $PLAN_PROGRAM was attaching, which it cannot follow"
    [ "$RECORDER" != auto ] || { [ -z "$1" ] && [ -n "$MORE_EVENTS" ]; } || return 0
    # With no other recorder to turn to, a failure is worth two more tries.
    case ${1:+failed}:$plan_failed in
    failed:*--failed*--failed*) ;;
    failed:*) return 0 ;;
    esac
    say "warning: $PLAN_WHY; '--recorder builtin' can"
    return 1
}
