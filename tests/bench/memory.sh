#!/bin/sh
# The whole collector's memory at its peak, from its start to the end of its saving.
# shellcheck source=tests/bench/common.sh
. "${0%/*}/common.sh"

export DOTNET_ROOT="$TEST_CACHE/dotnet/lib/dotnet" DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1

# peak NAME COMMAND...
peak() {
    name=$1
    shift
    background "$@" >/dev/null
    sleep 3
    for recorder in ${RECORDERS:-builtin ptrace perf}; do
        setsid collect start t --force --pid "$PID" --recorder "$recorder" --duration 10 2>said.txt &
        while kill -0 $! 2>/dev/null; do
            pgrep -s $! | held_by
            pgrep -s $! recwatch >/dev/null && sleep 0.5
        done >held.txt
        wait $! || { cat said.txt >&2 && return 1; }
        row "the collector's peak on $name, $recorder" "$(cut -d ' ' -f 1 held.txt | sort -n | tail -n 1) MB" - \
            "$(cut -d ' ' -f 2 held.txt | sort -n | tail -n 1) MB with code" 'under 16 MB'
    done
    kill "$PID"
}

javac -d . "$ROOT/tests/workloads/Hot.java"
# shellcheck disable=SC2016 # for the inner shell
hot_dll=$(ROOT=$ROOT TEST_CACHE=$TEST_CACHE bash -c '. "$ROOT/tests/helpers/runtimes.bash" && dotnet_workload Hot')
peak Node node "$ROOT/tests/workloads/hot.js" 600
peak Java java -cp . Hot 600
peak .NET "$DOTNET_ROOT/dotnet" "$hot_dll" 600
