#!/bin/sh
# From Ctrl-C to the archive after 10 s of JitHeavy, beside the steps that perfcollect takes.
# shellcheck source=tests/bench/common.sh
. "${0%/*}/common.sh"

export DOTNET_ROOT="$TEST_CACHE/dotnet/lib/dotnet" DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 ROOT TEST_CACHE
dll=$(bash -c '. "$ROOT/tests/helpers/runtimes.bash" && dotnet_workload JitHeavy')
export HOME="$BENCH"

# time_ours SIGNAL: what the target gets at the stop. With 0 it keeps every core busy meanwhile.
time_ours() {
    background "$DOTNET_ROOT/dotnet" "$dll" 600
    until grep -qsx w3 /proc/"$PID"/task/*/comm; do sleep 0.05; done
    begin_recording --pid "$PID"
    sleep 10
    began=$(now_ms)
    kill "-$1" "$PID"
    end_recording
    echo $(($(now_ms) - began))
    kill "$PID" 2>/dev/null || true
    wait "$PID" 2>/dev/null || true
}

for _ in 1 2 3; do
    time_ours TERM >>ended.txt
    time_ours 0 >>busy.txt
    mkdir peer
    DOTNET_PerfMapEnabled=1 DOTNET_PerfMapStubGranularity=2 DOTNET_PerfMapJitDumpPath=$BENCH/peer \
        perf record -q -k mono --sample-cpu -g -F 1000 -o peer/perf.data -- "$DOTNET_ROOT/dotnet" "$dll" 10 >methods.txt
    began=$(now_ms)
    perf inject --jit -i peer/perf.data -o peer/jit.data
    perf script -i peer/jit.data -F comm,pid,tid,cpu,time,period,event,ip,sym,dso >peer/perf.data.txt
    zip -q peer/t.zip peer/jit.data peer/perf.data.txt peer/*.map
    echo $(($(now_ms) - began)) >>peer.txt
    rm -rf peer .debug
done
STARTED=
ended=$(median <ended.txt) busy=$(median <busy.txt) peer=$(median <peer.txt)
row "Ctrl-C to the archive, $(cat methods.txt)" "$ended ms" "inject, script and zip: $peer ms" \
    "$(ratio "$peer" "$ended") times" '80 times'
row 'the same, while JitHeavy runs on' "$busy ms" "the same, on an idle machine" \
    "$(ratio "$peer" "$busy") times" none
