#!/bin/sh
# How much a Python, 34 frames deep, is slowed at 1000 Hz: by BPF, and by py-spy with native frames.
# shellcheck source=tests/bench/common.sh
. "${0%/*}/common.sh"

WEB=$TEST_CACHE/python-web/bin
[ -x "$WEB/py-spy" ] || { echo "python.sh needs the packages of 'make test-runtimes'" >&2 && exit 0; }

slowdown() {
    echo "$alone $(pace)" | awk '{ printf "%.1f\n", 100 * (1 - $2 / $1) }'
}

background "$WEB/python3" "$ROOT/tests/workloads/tree.py" pace >>pace.txt
target=$PID
sleep 1
# In many short turns, since the machine's own noise is larger than what is measured.
for _ in $(seq $((RUNS * 2))); do
    alone=$(pace)
    begin_recording --pid "$target"
    slowdown >>ours.txt
    end_recording
    background "$WEB/py-spy" record --native --rate 1000 --pid "$target" --output spy.svg >/dev/null 2>&1
    sleep 0.5
    slowdown >>theirs.txt
    kill -INT "$PID"
    wait "$PID" || true
done
row 'slowdown of Python at 1000 Hz' "$(median <ours.txt)%" \
    "py-spy --native: $(median <theirs.txt)%" - 'under 6%, and a fifth of it'
