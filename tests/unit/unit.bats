#!/usr/bin/env bats
# The C unit and property tests under ASan and UBSan, and each fuzz target for a few seconds.

load ../helpers/common
load ../helpers/runtimes

setup_file() { ! command -v clang >/dev/null || make -s -C "$ROOT" fuzzers; }

fuzz() { FUZZ_SEED=1 sh "$ROOT/tests/fuzz/run.sh" "$1" 1 "$1"; }

@test "every C test passes under ASan and UBSan" {
    local source name
    make -s -C "$ROOT" units
    for source in "$ROOT"/tests/unit/*.c; do
        name=$(basename "$source" .c)
        "$ROOT/build/fuzzing/unit/$name" || fail "tests/unit/$name.c failed"
    done
}

@test "every fuzz target runs clean from its seeds" {
    local source
    need clang node perf
    for source in "$ROOT"/tests/fuzz/*.c; do
        [[ $source == */@(nettrace|dotnet*).c ]] || fuzz "$(basename "$source" .c)"
    done
}

@test "so do the targets whose seeds .NET writes" {
    need clang
    need_dotnet
    fuzz nettrace
    fuzz dotnetreplies
    fuzz dotnetimage
}
