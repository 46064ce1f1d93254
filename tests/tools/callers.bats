#!/usr/bin/env bats
# A stack that is called whole lacks no caller, and one that ends early is given its true cause.

load ../helpers/common
load ../helpers/collect
load ../helpers/runtimes
load ../helpers/jit

# record MS [OPTION]...: of the last process that was spawned, into t.folded.
record() { record_pid t "$PID" "$1" --force "${@:2}" && fold t; }
whole() { verdict t .whole_stack_percent; }
stack_problems() { verdict t '.problems[] | select(.code | endswith("-stacks")) | "\(.code): \(.cause)"'; }

@test "a chain of frame pointers through a function that keeps none is not whole" {
    WARM_MS=50 warm_up "$(workload callers.c)" frameless
    local recorder
    for recorder in perf builtin ptrace; do
        record 300 --recorder "$recorder" --stacks fp
        between 95 "$(share t.folded ';main;frameless;spin')" 100
        between 0 "$(whole)" 5
        contains "$(stack_problems)" "lacks a caller"
    done
    record 300
    between 95 "$(share t.folded ';main;calls_frameless;frameless;spin')" 100
    between 99 "$(whole)" 100
}

@test "tail calls and calls through pointers raise no alarm, by frame pointers or by snapshot" {
    WARM_MS=50 warm_up "$(workload callers.c)" tail
    local stacks
    for stacks in fp dwarf auto; do
        record 300 --stacks "$stacks"
        between 95 "$(share t.folded ';main;calls_pointer;spin')" 100
        between 98 "$(whole)" 100
        [ -z "$(stack_problems)" ]
    done
}

@test "a frame pointer that leads to a call of another function has skipped a caller" {
    [ "$(uname -m)" = x86_64 ] || skip "the workload is x86-64's"
    WARM_MS=50 warm_up "$(workload callers.c)" endless
    local stacks
    for stacks in fp auto; do
        record 200 --stacks "$stacks"
        between 95 "$(share t.folded ';main;endless')" 100
        between 0 "$(whole)" 5
    done
}

@test "an unknown JIT's frameless code has its caller from a snapshot, and is not whole without" {
    [ "$(uname -m)" = x86_64 ] || skip "the workload is x86-64's"
    WARM_MS=50 warm_up "$(workload callers.c)" jit
    record 200
    between 95 "$(share t.folded ';main;calls_jit;')" 100
    between 95 "$(whole)" 100
    record 200 --stacks fp
    between 0 "$(whole)" 5
}

@test "a handler on an alternate stack leads down to main, or that stack is named as the cause" {
    WARM_MS=50 warm_up "$(workload altstack.c -fomit-frame-pointer)"
    local recorder
    for recorder in perf builtin ptrace; do
        record 300 --recorder "$recorder"
        between 95 "$(share t.folded ';handler;in_handler')" 100
        lacks "$(stack_problems)" deep-stacks
        between 95 "$(share t.folded ';main;interrupted;')" 100 2>/dev/null ||
            contains "$(stack_problems)" "alternate stack"
    done
}

@test "a .NET method that keeps no frame pointer has its caller, with each recorder" {
    need_dotnet
    DOTNET_TieredCompilation=0 warm_up "$DOTNET" "$(dotnet_workload Middle)"
    local recorder
    for recorder in perf builtin ptrace; do
        record 500 --recorder "$recorder"
        between 97 "$(share t.folded '::Main\([^;]*;[^;]*::handle\([^;]*;[^;]*::[ab]\([^;]*;[^;]*::leaf\(' ::leaf)" 100
        between 95 "$(whole)" 100
    done
    [ "$(uname -m)" = x86_64 ] || return 0
    record 300 --recorder perf --stacks fp
    between 0 "$(share t.folded ::handle ::leaf)" 5
    between 0 "$(whole)" 10
}

@test "Java's chain of frame pointers is whole only if the JVM keeps them" {
    hot_java
    WARM_MS=1000 warm_up "${HOT[@]}"
    record 300 --recorder perf --stacks fp
    between 0 "$(whole)" 50
    kill -KILL "$PID"
    hot_java -XX:+PreserveFramePointer
    WARM_MS=1000 warm_up "${HOT[@]}"
    record 300 --recorder perf --stacks fp
    between 90 "$(whole)" 100
}
