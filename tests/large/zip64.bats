#!/usr/bin/env bats
# An archive whose text passes 4 GB. It takes minutes, and some 3 GB of disk.

load ../helpers/common
load ../helpers/collect

@test "an archive with over 4 GB of text is zip64 that unzip, Python and we read whole" {
    need unzip python3 jq
    make -s -C "$ROOT" build/native/bench/multiply
    spawn "$(workload tangle.c)" 600
    wait_for_cpu "$PID" 20
    perfrec --pid "$PID" --stacks fp --duration 1 | idinject >one.data
    local samples size times
    samples=$(tracecheck --json one.data | jq .samples)
    size=$(stackfmt --format perfview one.data | wc -c)
    times=$((4500000000 / 64 / size + 1))
    "$ROOT/build/native/bench/multiply" 64 "$times" <one.data >many.data

    collect merge many.data --output t.trace.zip
    rm many.data
    (($(unzip -Z -l t.trace.zip '*.data.txt' | awk '{ print $4 }') > 1 << 32))
    unzip -tq t.trace.zip
    python3 -m zipfile -t t.trace.zip
    [ "$(unzip -p t.trace.zip '*.data.txt' | grep -F ' cpu-clock:' | grep -vc ^swapper)" = $((samples * 64 * times)) ]
    [ "$(verdict t .samples)" = $((samples * 64 * times)) ]
}
