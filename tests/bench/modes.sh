#!/bin/sh
# What --keep adds to the collector, and what --locks costs a program that only makes system calls.
# shellcheck source=tests/bench/common.sh
. "${0%/*}/common.sh"

compile tangle
compile pingpong

background ./tangle 600
for keep in '' '--keep 2s'; do
    # shellcheck disable=SC2086 # an option and its value
    begin_recording --pid "$PID" $keep
    sleep 4
    share=$(share_of "$RECORDING")
    held=$(family "$RECORDING" | held_by)
    end_recording
    row "the collector on C $keep" "$share% of a core" - "${held% *} MB" none
done
kill "$PID"

# With no wait for a lock there is no archive, and collect exits 1.
for _ in $(seq "$RUNS"); do
    taskset -c 0 ./pingpong 2 >>alone.txt
    collect start t --force --locks -- taskset -c 0 ./pingpong 2 >>ours.txt 2>said.txt ||
        grep -q '^recording' said.txt
done
row 'threads that wake each other, under --locks' \
    "$(paste alone.txt ours.txt | awk '{ printf "%.1f\n", 100 * (1 - $2 / $1) }' | median)% slower" - - none
