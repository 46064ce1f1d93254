#!/bin/sh
# What --memory costs a loop that does nothing but malloc and free. The loop times its own batches,
# so the machine's other work does not count.
# shellcheck source=tests/bench/common.sh
. "${0%/*}/common.sh"

compile keeper
has_said() { until grep -qs "^$1" "$2"; do sleep 0.1; done; }

for _ in $(seq "$RUNS"); do
    rm -f said log
    background ./keeper spin 5000 >said
    has_said ready said
    collect start m --force --memory --pid "$PID" 2>log &
    has_said recording log
    kill -USR1 "$PID"
    has_said 'done' said
    kill "$PID"
    wait
    sed -n 's/^slowed //p' said >>slowed.txt
done
STARTED=

row 'a loop of malloc and free, for 5 s of CPU time' "$(median <slowed.txt)% slower" - - 'under 10%'
