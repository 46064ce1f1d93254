#!/bin/sh
# The two choices that every recording begins with.
# shellcheck source=tests/bench/common.sh
. "${0%/*}/common.sh"

measure 'perf stat -e cycles,cpu-clock true'
peer=$MS
measure 'pmuprobe pick cycles cpu-clock'
row 'pmuprobe pick cycles cpu-clock' "$MS ms" "perf stat true: $peer ms" "$MS ms" 'under 100 ms'

measure 'perf --version'
peer=$MS
# With both builds to choose from.
measure "PATH='$TEST_CACHE/perf/bin':\$PATH perfpick"
row 'perfpick' "$MS ms" "perf --version: $peer ms" "$MS ms" 'under 100 ms'
