#!/bin/sh
# How much a JVM is slowed by being recorded and read, with shallow stacks and with full snapshots.
# shellcheck source=tests/bench/common.sh
. "${0%/*}/common.sh"

javac -d . "$ROOT/tests/workloads/Pace.java"

for depth in 10 1000; do
    paced_slowdown "slowdown of a JVM at 1000 Hz, $depth frames deep" java -cp . Pace "$depth"
done
