#!/bin/sh
# How much Node is slowed by being recorded and read, with shallow stacks and with full snapshots.
# shellcheck source=tests/bench/common.sh
. "${0%/*}/common.sh"

for depth in 10 1000; do
    paced_slowdown "slowdown of Node at 1000 Hz, $depth frames deep" \
        node "$ROOT/tests/workloads/pace.js" "$depth"
done
