# The collector's budget, as recbudget works it out. Each BUDGET_ variable is empty where the usual
# value fits.
# shellcheck disable=SC2034 # the recording's other parts read these

BUDGET_RINGS='' BUDGET_STORE='' BUDGET_LOGS='' BUDGET_RATE='' BUDGET_LEAN=''
budget_watch_saving='' budget_gave_up=''

budget_take_field() {
    case $1 in
    backlog) export PERFPIPE_BACKLOG="$2" ;;
    rings) BUDGET_RINGS=$2 ;;
    store) BUDGET_STORE=$2 ;;
    logs) BUDGET_LOGS=$2 ;;
    rate) BUDGET_RATE=$2 ;;
    lean) BUDGET_LEAN=1 ;;
    watch-saving) budget_watch_saving=1 ;;
    esac
}

# budget_make [OPTION OF recbudget]...: exits where there is no room.
budget_make() {
    budget_fields=$("$BIN/recbudget" "$@") || exit 1
    each_field budget_take_field "$budget_fields"
}

# Should memory run out all the same, the kernel then takes us first. Children inherit it.
budget_volunteer() {
    { echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null
}

# budget_run COMMAND...: runs a step of the saving, unless memory runs out first.
budget_run() {
    [ -n "$budget_watch_saving" ] || { "$@" && return; } || return
    trap '' INT TERM HUP
    "$@" &
    budget_job=$!
    "$BIN/recwatch" --saving "$budget_job" >/dev/null
    [ $? != 5 ] || budget_gave_up=1
    wait "$budget_job" 2>/dev/null
}

# Whether saving was given up, and the work folder itself holds memory that the target needs.
budget_wants_work_removed() {
    [ -n "$budget_gave_up" ] && [ -n "$BUDGET_STORE" ]
}
