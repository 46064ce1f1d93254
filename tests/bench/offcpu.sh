#!/bin/sh
# offcpurec beside perf's tracepoint, on two threads that do nothing but wake each other.
# shellcheck source=tests/bench/common.sh
. "${0%/*}/common.sh"

compile pingpong
# On one CPU every wait is a switch, and the rate does not depend on where the threads land.
play='taskset -c 0 ./pingpong 3'

for _ in $(seq "$RUNS"); do
    $play >>alone.txt
    # shellcheck disable=SC2086 # a command and its arguments
    background $play >>ours.txt
    offcpurec --pid "$PID" >ours.data
    wait "$PID"
    wc -c <ours.data >>ours-bytes.txt
    # perf mounts tracefs to read a tracepoint.
    # shellcheck disable=SC2086
    unshare -m perf record -q -N -B -g -e sched:sched_switch -o peer.data -- $play >>peer.txt
    wc -c <peer.data >>peer-bytes.txt
done
STARTED=

rate() { median <"$1.txt" | awk '{ printf "%.0f", $1 * 2 / 1000 }'; }
ours=$(median <ours-bytes.txt) peer=$(median <peer-bytes.txt)
row "bytes written, from $(rate alone)k switches/s" "$(ratio "$ours" 1000000) MB" \
    "sched:sched_switch: $(ratio "$peer" 1000000) MB" "$(ratio "$peer" "$ours") times less" '20 times less'
row 'the switches a second that remain' "$(rate ours)k" "sched:sched_switch: $(rate peer)k" \
    "$(ratio "$(rate ours)" "$(rate peer)") times" more
