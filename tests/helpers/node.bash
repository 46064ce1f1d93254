# What is asked of V8's reader, of whichever Node. Load it after common, collect, jit and calltree.

NODE=node
TREE=$ROOT/tests/workloads/tree.js

# use_node VERSION: conda-forge's, in place of the system's.
use_node() {
    NODE=$TEST_CACHE/node$1/bin/node
    [ -x "$NODE" ] || lacking "Node $1 is not installed"
}

# has_split NAME POINTS: among the samples of the thread that runs tree.js.
has_split() {
    fold "$1"
    # The compiler's threads are busy too, at first.
    call_paths "$1" '^(?:JS|LazyCompile):([a-z]+) .*/tree\.js:' &&
        between 75 "$(share "$1.paths" '^main')" 100 || return
    paste -d '\n' "$1.folded" "$1.paths" |
        awk 'NR % 2 { in_script = /JSEntry/; next } in_script' >"$1.kept"
    mv "$1.kept" "$1.paths"
    has_call_tree "$1" "$2" 'main;handle;a;leaf=50' 'main;handle;b;leaf=30' \
        'main;handle;each;leaf=20' 'main(;handle(;a|;b|;each)?)?'
}

is_named_and_whole() {
    between 97 "$(verdict "$1" .whole_stack_percent)" 100 &&
        between 97 "$(verdict "$1" .named_percent)" 100
}

# check_split CPU_MS [NODE_OPTION]...: $RECORD_WITH has more options for the recording. A Node that
# got SIGUSR1 would say that its debugger is listening.
check_split() {
    need jq "$NODE"
    spawn_ready "$NODE" "${@:2}" "$TREE" "${TREE_ARGUMENT-}"
    # shellcheck disable=SC2086 # several words
    record_pid t "$PID" "$1" ${RECORD_WITH-}
    has_split t "${POINTS-3}"
    is_named_and_whole t
    has_no_jit_problems t
    [ "$(<said)" = ready ]
    left_no_logs "$PID"
}

# check_tier CPU_MS interpreted|baseline|maglev
check_tier() {
    local -A options=([interpreted]='--no-opt --no-maglev --no-sparkplug' [maglev]=--no-turbofan
        [baseline]='--no-opt --no-maglev --always-sparkplug')
    local chosen=${options[$2]}
    [[ $("$NODE" --version) != v18.* ]] || chosen=${chosen/--no-maglev/}
    # shellcheck disable=SC2086 # several words
    WARM_ROUNDS=300 check_split "$1" $chosen
}

# check_container UID
check_container() {
    need_containers
    need jq "$NODE"
    record_in_default_container t "$1" "$2" "$(command -v "$NODE")" "$TREE"
    [ "$(verdict t .recorder)" = ptrace ]
    has_split t 6
    [ "$(<"$CONTAINER_LOG")" = ready ]
}

# check_waits [OPTION]...
check_waits() {
    need jq "$NODE"
    spawn_ready "$NODE" "$ROOT/tests/workloads/naps.js"
    start_recording t --pid "$PID" "$@"
    wait_for_cpu "$PID" 50
    stop_recording
    fold t
    between 90 "$(share t.folded ':main .*:nap .*FutexEmulation::Wait' 'JSEntry')" 100
}

# check_churn FRAMES [NODE_OPTION]...: at least that many generated frames are named and judged.
check_churn() {
    local frames=0 named wrong
    need "$NODE"
    spawn_ready "$NODE" --allow-natives-syntax --expose-gc "${@:2}" "$ROOT/tests/workloads/churn.js"
    while ((frames < $1)); do
        record_pid t "$PID" $(($1 < 5000 ? 1000 : 10000)) --force --rate 5000
        fold t
        read -r named wrong < <(awk -f "$ROOT/tests/helpers/churn-js.awk" t.folded)
        echo "$named frames, $wrong wrong, $(verdict t .named_percent)% named"
        ((wrong == 0 && named > 0))
        frames=$((frames + named))
    done
}

# check_late_start ROUNDS: brief recordings, each read only once its generated code has been replaced,
# and before the reader has learnt that this program loses code.
check_late_start() {
    local round
    need "$NODE"
    spawn_ready "$NODE" --allow-natives-syntax --expose-gc "$ROOT/tests/workloads/churn.js"
    perfrec --pid "$PID" --duration 0.01 | idinject >/dev/null
    for ((round = 0; round < $1; round++)); do
        perfrec --pid "$PID" --rate 5000 --duration 0.01 | idinject >brief
        wait_for_cpu "$PID" 50
        # shellcheck disable=SC2002 # a pipe is taken for a live stream
        cat brief | stackwalk | jitmapmerge --resolve | stackfmt --format folded
    done >t.folded 2>warnings
    [ "$(awk -f "$ROOT/tests/helpers/churn-js.awk" t.folded)" = '0 0' ]
    grep -q JSEntry t.folded
}

# check_names: each name that was read is one that V8 itself logs. Node 18 logs a function under
# several tags.
check_names() {
    need "$NODE"
    spawn_ready "$NODE" "$ROOT/tests/workloads/names.js" 600
    record_pid t "$PID" 500
    kill "$PID"
    fold t
    tr ';' '\n' <t.folded | sed -E 's/ [0-9]+$//' |
        grep -E '^(JS|LazyCompile|Script|Eval|Builtin|BytecodeHandler|RegExp)[:.]' | sort -u >ours
    "$NODE" --perf-basic-prof --interpreted-frames-native-stack "$ROOT/tests/workloads/names.js" 0 &
    wait $!
    cut -d ' ' -f 3- "/tmp/perf-$!.map" |
        sed -E "s/^([A-Za-z]+:)(o?[*+]'?|[~^])/\\1/; p; s/^Function:/LazyCompile:/" | sort -u >logged
    rm "/tmp/perf-$!.map"
    run -0 comm -23 ours logged
    [ -z "$output" ] || fail "not in V8's log: $output"
    local name
    for name in :Shape ':get area' :make :holder.assigned ':é名😀' :evaluated ':shifted x y.js:11' \
        ':many ' 'a+(b|c)*d' ':far '; do
        contains "$(<ours)" "$name"
    done
}
