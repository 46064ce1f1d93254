#!/bin/sh
# usage: attach.seed.sh FOLDER
# The counters of a JVM of our own, and replies that accept and refuse.
set -eu

java -XX:+PerfDataSaveToFile "-XX:PerfDataSaveFile=$1/counters" -version 2>/dev/null
printf '0\n' >"$1/done"
printf '%s\n' -1 'java.lang.IllegalArgumentException: Unknown diagnostic command' >"$1/refused"
printf '%s\n' 0 'Failed to create /tmp/perf-1.map for perf map' >"$1/failed"
