#!/usr/bin/env bats
# Code that is not where its file was mapped: moved to anonymous memory, or being replaced by execve.

load ../helpers/common
load ../helpers/collect
load ../helpers/binaries

@test "code that is moved to anonymous memory is named and walked as its file's" {
    local recorder
    for recorder in perf builtin ptrace; do
        profile --recorder "$recorder" -- "$(workload moved.c -fomit-frame-pointer)" 0.5
        between 90 "$(share t.folded ';main;mid;leaf [0-9]+$')" 100
        [ "$(verdict t '[.problems[] | select(.code | startswith("jit"))] | length')" = 0 ]
    done
}

@test "so is code that was moved before we attached" {
    local recorder
    spawn "$(workload moved.c -fomit-frame-pointer)" 600
    wait_for_cpu "$PID" 30
    for recorder in perf builtin ptrace; do
        record_pid t "$PID" 200 --force --recorder "$recorder"
        fold t
        between 90 "$(share t.folded ';main;mid;leaf [0-9]+$')" 100
    done
}

@test "other code in the place of a file's gets none of its names, and is not called JIT code" {
    profile -- "$(workload moved.c)" 0.3 other
    [ "$(weight t.folded ';(mid|leaf)')" = 0 ]
    between 90 "$(share t.folded 'remapped code')" 100
    [ "$(verdict t '[.problems[] | select(.code | startswith("jit"))] | length')" = 0 ]
}

@test "a sample during execve has the frame of the program that called it" {
    need_root
    local recorder
    # Both programs have their function at one address, where the wrong one would be found.
    cp "$(workload reexec.c -static -DNAME=from_a)" a
    cp "$(workload reexec.c -static -DNAME=from_b)" b
    for recorder in perf builtin; do
        profile --recorder "$recorder" --rate 5000 -- ./a 1000 ./b ./a
        between 20 "$(weight t.folded 'load_elf_binary')" 1000000
        between 90 "$(share t.folded '^(a.*;from_a|b.*;from_b);.*load_elf_binary' load_elf_binary)" 100
    done
}
