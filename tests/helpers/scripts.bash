# What is asked of the readers of PHP and Ruby, of whichever version. Load it after common, collect,
# container, calltree and servers. $RECORD_WITH has more options for the recordings.
# shellcheck disable=SC2016 # for awk and sh

# use_php [VERSION], use_ruby [VERSION]: conda-forge's, or with none the system's. RUN is the
# command, and JIT has the options that switch its JIT on.
use_php() {
    LANGUAGE_NAME=PHP TAG=php TREE=$ROOT/tests/workloads/tree.php
    FRAME='^php::(.*):/.*/tree\.php$' MAIN='.main.' NAP='usleep \[php\]'
    JIT=(-d opcache.enable_cli=1 -d opcache.jit=tracing -d opcache.jit_buffer_size=16M
        -d opcache.file_update_protection=0)
    [ "${1-}" != 8.1 ] || JIT+=(-d zend_extension=opcache)
    CALLS=("$MAIN;calls;Cart::total;spin=50" "$MAIN;calls;via_builtin;mapped;spin=30"
        "$MAIN;calls;Cart::tax;spin=20")
    SWITCHES=("$MAIN;switches;in_fiber;spin=40" "$MAIN;switches;consume;outer;middle;inner;spin=30"
        "$MAIN;switches;consume;outer;spin=20" "$MAIN;switches;Cart::__call;spin=10"
        "$MAIN(;switches(;consume(;outer)?)?)?")
    use_interpreter php "$@"
}

use_ruby() {
    LANGUAGE_NAME=Ruby TAG=rb TREE=$ROOT/tests/workloads/tree.rb
    FRAME='^rb::(.*):/.*/tree\.rb$' MAIN='<main>' NAP='sleep \[ruby\]'
    JIT=(--yjit)
    CALLS=("$MAIN;calls;total;spin=50" "$MAIN;calls;via_builtin;block in via_builtin;spin=30"
        "$MAIN;calls;tax;spin=20")
    SWITCHES=('block in switches;in_fiber;spin=40' "block in $MAIN;in_thread;spin=30"
        "$MAIN;switches;in_main;spin=30" "$MAIN;switches" "block in $MAIN")
    use_interpreter ruby "$@"
}

use_interpreter() {
    need jq
    RUN=("$(command -v "${2:+$TEST_CACHE/$1$2/bin/}$1")") || lacking "$1 ${2-} is not installed"
}

# record_tree MODE CPU_MS [OPTION]...: t.trace.zip and t.paths. The workload is then killed.
record_tree() {
    spawn_ready "${RUN[@]}" "$TREE" "$1"
    # shellcheck disable=SC2086 # several words
    record_pid t "$PID" "$2" --force --rate 1000 ${RECORD_WITH-} "${@:3}"
    kill -KILL "$PID"
    call_paths t "$FRAME"
}

is_whole() {
    between 97 "$(verdict t .whole_stack_percent)" 100 &&
        lacks "$(verdict t '.problems[].code')" script-frames
}

# check_calls CPU_MS POINTS: a built-in stands between the function that calls it and its callback.
check_calls() {
    record_tree calls "$1"
    has_call_tree t "$2" "${CALLS[@]}"
    is_whole
    between 97 "$(share t.folded \
        '::via_builtin:[^;]*;(array_map .php.;.*zend_call_function|catch .ruby.;.*rb_catch_obj);.*::(mapped|block in)' \
        '::(mapped|block in via_builtin):')" 100
}

# check_switches CPU_MS POINTS: generators, fibers and threads. Nothing that the script computes is
# in the archive, not even the name of a method that it calls by it.
check_switches() {
    record_tree switches "$1"
    has_call_tree t "$2" "${SWITCHES[@]}"
    is_whole
    has_no_secret
}

has_no_secret() {
    need unzip
    [ "$(unzip -p t.trace.zip | grep -ac 'SECRET[0-9]')" = 0 ]
}

# with_jit COMMAND...
with_jit() {
    local RUN=("${RUN[@]}" "${JIT[@]}")
    "$@"
    [ "$(<said)" = 'ready jit' ] || fail "its JIT is off: $(<said)"
}

# check_naps CPU_MS
check_naps() {
    record_tree naps "$1"
    between 0 "$(share t.paths ';nap ')" 3
    between 95 "$(share t.paths ';burst;spin ')" 100
}

# check_waits OPTION...
check_waits() {
    record_tree naps 60 "$@"
    between 30 "$(share t.folded "::naps:[^;]*;$TAG::nap:[^;]*;$NAP;" "::naps:")" 100
}

# depths: how often `recurse` is in each stack of t.paths that ends in `spin`, and its first frame.
depths() {
    awk -F ';' '/;spin [0-9]+$/ { print gsub(/recurse/, "&"), $1 }' t.paths | sort -u
}

# check_container UID CPU_MS
check_container() {
    need_containers
    record_in_default_container t "$1" "$2" "${RUN[@]}" "$TREE" calls
    [ "$(verdict t .recorder)" = ptrace ]
    call_paths t "$FRAME"
    has_call_tree t 6 "${CALLS[@]}"
}

check_unknown_version() {
    local RUN=(env LD_PRELOAD="$(workload future.c -shared -fPIC)" "${RUN[@]}")
    record_tree calls 200
    run -0 verdict t '.problems[] | select(.code == "script-frames").cause'
    [[ $output =~ $LANGUAGE_NAME.*99.*' is not known here' ]] || fail "$output"
    lacks "$(<t.folded)" "$TAG::"
    [[ $(<t.folded) =~ zend_execute|rb_vm_exec ]]
}

# check_workers PATH CPU_MS: of $MASTER's two workers, at least 95% of the samples have script frames,
# and about half have this path.
check_workers() {
    local worker
    wait_until has_children "$MASTER" 2
    # shellcheck disable=SC2086 # several words
    start_recording t --pid "$MASTER" --rate 1000 ${RECORD_WITH-}
    for worker in $(pgrep -P "$MASTER"); do wait_for_cpu "$worker" "$2"; done
    stop_recording
    call_paths t "$FRAME"
    echo "$(share t.folded "$TAG::")% have script frames"
    between 95 "$(share t.folded "$TAG::")" 100
    between 25 "$(share t.paths "$1")" 75
}

# check_fpm CPU_MS [PHP_OPTION]...
check_fpm() {
    local fpm port
    fpm=$(printf '%s\n' /usr/sbin/php-fpm* | tail -n 1)
    need "$fpm" cgi-fcgi ss
    port=$(free_port)
    printf '%s\n' '[global]' "error_log = $PWD/fpm.log" '[www]' "listen = 127.0.0.1:$port" \
        'pm = static' 'pm.max_children = 2' "user = $(id -u)" "group = $(id -g)" >fpm.conf
    spawn "$fpm" -F -R -y fpm.conf "${@:2}"
    MASTER=$PID
    wait_until is_listening "$port"
    spawn env SCRIPT_FILENAME="$TREE" REQUEST_METHOD=GET \
        sh -c 'while cgi-fcgi -bind -connect "$0"; do :; done' "127.0.0.1:$port" >/dev/null
    check_workers "^$MAIN;calls;Cart::total;spin " "$1"
}

# check_webrick CPU_MS
check_webrick() {
    local port
    need ab ss
    "${RUN[@]}" -rwebrick -e '' || lacking 'WEBrick is not installed'
    port=$(free_port)
    spawn_ready "${RUN[@]}" "$TREE" serve "$port"
    MASTER=$PID
    spawn ab -q -c 4 -t 600 -n 1000000 "http://127.0.0.1:$port/" >/dev/null
    check_workers ';calls;total;spin ' "$1"
    contains "$(<t.folded)" 'rb::service:'
}

# check_gvl OPTION...
check_gvl() {
    record_tree contend 600 "$@"
    between 30 "$(share t.folded '::contend:.*waiting for the GVL' '::contend:')" 100
    between 0 "$(share t.folded '::listen:.*waiting for the GVL' '::listen:')" 3
}

check_lines() {
    record_tree lines 300
    collect view t.trace.zip --format tree --lines >shown
    [ "$(grep -o 'long\.rb:[0-9]*' shown | head -n 3 | sort | xargs)" = 'long.rb:1 long.rb:302 long.rb:603' ] ||
        fail "$(<shown)"
}

# check_churn CPU_MS: a freed method may lose its name, but never has another's.
check_churn() {
    record_tree churn "$1"
    call_paths t '^rb::(calle[re][0-9]+:made[0-9]+)'
    awk '$1 == "-" { next } { named += $2; count = split($1, parts, /[^0-9]+/)
            for (i = 3; i <= count; i++) wrong += parts[i] != parts[2] }
        END { print named, "named,", wrong + 0, "wrong"; exit wrong || !named }' t.paths
    has_no_secret
}
