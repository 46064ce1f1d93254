#!/usr/bin/env bats
# The hard cases of reading script frames, on one CPython.

load ../helpers/common
load ../helpers/collect
load ../helpers/calltree
load ../helpers/python

setup() {
    common_setup
    need_root
    use_python 3.13
}

@test "stock perf names them from the archive, which holds no raw field" {
    need perf
    record_python tree 300
    contains "$(collect view t.trace.zip --format perf </dev/null 2>&1)" 'py::spin:'
    unzip -q t.trace.zip -d unpacked
    run -0 perf evlist -v -i "$(find unpacked -name perf.data)"
    contains "$output" CALLCHAIN
    lacks "$output" RAW
}

@test "a launched Python's trampolines do not repeat its functions" {
    spawn_ready collect start t -- "$PY" "$TREE_PY" tree
    wait_until has_said_ready said "$PID"
    wait_for_cpu "$(pgrep -s "$PID" -fn 'tree.py tree$')" 1500
    kill -INT "$PID"
    wait "$PID" || [ -s t.trace.zip ]
    python_paths t
    between 97 "$(share t.paths '^<module>;forever;tree(;[^;]+)?(;outer;inner)?;spin ' spin)" 100
}

@test "a short burst before a sleep is not charged to the sleep" {
    record_python burst 1000
    between 95 "$(share t.paths ';burst;spin ')" 100
    between 0 "$(share t.paths ';nap ')" 3
}

@test "recursion 500 deep is whole, and what is too deep is marked as cut" {
    record_python deep 300
    has_call_tree t 0 '<module>;forever;deep(;descend)*(;spin)?'
    [ "$(awk '/spin/ { print gsub(/descend/, "") }' t.paths | sort -u)" = 501 ]
    record_python deeper 300
    between 0 "$(verdict t .whole_stack_percent)" 20
}

@test "workers that are forked later are read, however brief" {
    spawn_ready "$PY" "$TREE_PY" forks
    start_recording t --pid "$PID"
    wait_until has_reaped_ms "$PID" 1500
    stop_recording
    python_paths t
    between 93 "$(share t.paths '^<module>;forever;forks;worker;spin ')" 100
}

has_reaped_ms() { awk -v least="$2" '{ exit ($16 + $17) * 10 < least }' "/proc/$1/stat"; }

@test "a function that is freed before it is named never gets its successor's name" {
    record_python churn 500
    between 60 "$(share t.paths ';churn;(even[0-9]+|\[unknown\]);spin ')" 100
    between 0 "$(share t.paths ';odd[0-9]+;spin ')" 1
}

@test "waits show the function that waits, and the GIL is told from I/O" {
    local options
    for options in --off-cpu --thread-time '--off-cpu --recorder ptrace'; do
        # shellcheck disable=SC2086 # several words
        record_python waits 600 $options
        has_python_waits t
    done
}
