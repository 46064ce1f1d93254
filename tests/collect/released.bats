#!/usr/bin/env bats
# What version 0.1.0 wrote, in tests/fixtures, beside the folded output that it gave for each.

load ../helpers/common

KEPT=$BATS_TEST_DIRNAME/../fixtures/0.1.0

# opens_whole NAME
opens_whole() {
    need jq unzip
    local archive=$KEPT-$1.trace.zip format
    collect view "$archive" --format folded | diff - "$KEPT-$1.folded"
    local same='{samples, lost, named_percent, whole_stack_percent, recorder, event}'
    diff <(collect check "$archive" --json | jq "$same") \
        <(unzip -p "$archive" '*/manifest.json' | jq ".verdict | $same")
    for format in $(stackfmt --formats | awk '{ print $1 }'); do
        collect view "$archive" --format "$format" --output "$format"
        [ -s "$format" ]
    done
}

@test "an archive of CPU time opens whole" { opens_whole cpu; }
@test "an archive that ptrace recorded opens whole" { opens_whole ptrace; }
@test "an archive of thread time opens whole" { opens_whole thread-time; }
@test "an archive of JIT code opens whole" { opens_whole jit; }

@test "a store still names its stream, and is packed with it" {
    need xz
    tar -xf "$KEPT-store.tar.xz"
    stackfmt --store store --format folded stored.data | diff - "$KEPT-store.folded"
    tracezip pack --store store --output again.trace.zip stored.data
    rm -r store
    collect view again.trace.zip --format folded | diff - "$KEPT-store.folded"
}
