#!/bin/sh
# The whole collector at 1000 Hz, beside perf's recorder alone: its processor time and its archive
# on a busy Node, and its steady memory on a Python, whose script frames it reads.
# shellcheck source=tests/bench/common.sh
. "${0%/*}/common.sh"

background node "$ROOT/tests/workloads/pace.js" 10 >/dev/null
node=$PID
sleep 2
for _ in 1 2 3; do
    begin_recording --pid "$node"
    sleep 2
    share_of "$RECORDING" >>ours.txt
    end_recording
    wc -c <t.trace.zip >>sizes.txt
    background perf record -q -N -B -F 1000 --call-graph dwarf -o peer.data -p "$node"
    sleep 2
    share_of "$PID" >>peer.txt
    kill "$PID"
    wait "$PID" || true
    rm peer.data
done
kill "$node"
ours=$(median <ours.txt) peer=$(median <peer.txt)
row "the collector's processor time on Node" "$ours% of a core" "perf record, dwarf: $peer%" \
    "$(ratio "$peer" "$ours") times less" 'under 1%, and half of it'
row 'the archive of those 10 s' "$(median <sizes.txt | awk '{ printf "%.2f", $1 / 1e6 }') MB" - - '0.6 MB'

background /usr/bin/python3 "$ROOT/tests/workloads/tree.py" pace >/dev/null
begin_recording --pid "$PID"
sleep 2
share=$(share_of "$RECORDING")
held=$(family "$RECORDING" | held_by)
end_recording
collect view t.trace.zip --format folded | grep -q 'py::'
row 'its processor time on Python' "$share% of a core" - - none
row 'its steady memory on Python, rings included' "${held% *} MB" - "${held#* } MB with code" '12 MB'
