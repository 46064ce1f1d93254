#!/usr/bin/env bats
# perfcollect's command lines: each option has its effect, in any letter case.
# shellcheck disable=SC2016 # inner shells expand their own variables

load ../helpers/common
load ../helpers/collect
load ../helpers/mainjob
load ../helpers/runtimes

setup() {
    common_setup
    # shellcheck disable=SC2034 # collect.bash reads it
    COLLECT_VERB=collect
}

# record_events OPTION...: t.trace.zip of a .NET process, with its events listed in events.txt.
record_events() {
    need_dotnet
    rm -f go t.trace.zip
    spawn "$DOTNET" "$(dotnet_workload Events)" go spin >out
    wait_until grep -q started out
    start_recording t -pid "$PID" "$@"
    touch go
    wait_until grep -q 'done' out
    wait_for_cpu "$PID" 200
    stop_recording
    kill -TERM "$PID"
    : >events.txt
    if unzip -Z1 t.trace.zip | grep -q 'nettrace$'; then
        unzip -p t.trace.zip '*.nettrace' | dotnetfmt --format events >events.txt
    fi
}

events() { grep -c "$1" events.txt || true; }

has_no_samples() { [ "$(unzip -p t.trace.zip t.trace/manifest.json | jq '[.. | .samples? // 0] | max')" = 0 ]; }

@test "-pid and -collectsec record that process for that long" {
    cp "$(workload hot.c)" other
    spawn ./other 600
    spawn_hot
    run -0 collect Collect t -PID "$HOT" -CollectSec 1
    fold t
    [ "$(weight t.folded '^other')" = 0 ]
    between 50 "$(weight t.folded 'hot_[ab]')" 10000
    lacks "$output" .NET
}

@test "-threadtime gives running and blocked time, and -offcpu blocked time alone" {
    spawn "$(workload waiter.c)" 600 50
    collect collect both -pid "$PID" -collectsec 1 -ThreadTime
    collect collect waits -pid "$PID" -collectsec 1 -OFFCPU
    fold both
    fold waits
    between 10 "$(share both.folded ';work')" 60
    between 40 "$(share both.folded ';rest')" 90
    between 90 "$(share waits.folded ';rest')" 100
}

@test "-system counts page faults, and samples where they happen" {
    need perf
    collect collect t -System -- "$(workload faults.c)" 20000 <<<go
    unzip -p t.trace.zip t.trace/counters.csv >counters.csv
    [ "$(head -n 1 counters.csv)" = timestamp,target,socket,cpu,major-faults,minor-faults ]
    between 60000 "$(awk -F , '{ sum += $6 } END { print sum }' counters.csv)" 62000
    fold t --event minor-faults
    between 50 "$(share t.folded take_faults)" 100
}

@test "-hwevents counts hardware events, or is refused with the cause" {
    spawn_hot
    if pmuprobe check cycles instructions branches cache-misses >checked; then
        collect collect t -pid "$HOT" -collectsec 1 -HWevents
        unzip -p t.trace.zip t.trace/counters.csv >counters.csv
        [ "$(head -n 1 counters.csv)" = timestamp,target,socket,cpu,cycles,instructions,branches,cache-misses ]
        between 1e6 "$(awk -F , '{ sum += $6 } END { print sum }' counters.csv)" 1e12
    else
        run -1 collect collect t -pid "$HOT" -collectsec 1 -HWevents
        contains "$output" "$(awk -F '\t' '$2 != "ok" { print $2; exit }' checked)"
        [ ! -e t.trace.zip ]
    fi
}

# ring_bytes TOOL: the size of the largest ring that this stage has mapped, with its heading page.
ring_bytes() {
    local range
    grep -F '[perf_event]' "/proc/$(stage_pid "$1")/maps" | while read -r range _; do
        echo $((0x${range#*-} - 0x${range%-*}))
    done | sort -n | tail -n 1
}

@test "-buffersize sets the kernel's ring, in pages or in bytes" {
    need perf
    spawn_hot
    start_recording pages -pid "$HOT" -BufferSize 256 --recorder perf
    [ "$(ring_bytes perf)" = $((256 * 4096 + $(getconf PAGESIZE))) ]
    start_recording bytes -pid "$HOT" -buffersize 2m --recorder builtin
    [ "$(ring_bytes perfrec)" = $((2 * 1024 * 1024 + $(getconf PAGESIZE))) ]
}

@test "by default there are samples and .NET events, and with -nolttng only samples" {
    record_events
    [ "$(events InvalidOperationException)" = 30 ]
    between 100 "$(verdict t .samples)" 100000
    record_events -NoLTTng
    [ ! -s events.txt ]
    between 100 "$(verdict t .samples)" 100000
}

@test "-noperf records .NET events and no samples" {
    record_events -NoPerf
    [ "$(events GCStart)" = 20 ]
    has_no_samples
}

@test "-gccollectonly, -gconly and -gcwithheap each record their events, and no samples" {
    local surviving=GCBulkSurvivingObjectRanges
    record_events -GCCollectOnly
    [ "$(events GCStart)/$(events MethodLoad)/$(events "$surviving")" = 20/0/0 ]
    has_no_samples
    record_events -GCOnly
    [ "$(events GCStart)/$(events "$surviving")" = 20/0 ]
    [ "$(events MethodLoad)" -gt 0 ]
    has_no_samples
    record_events -GCWithHeap
    [ "$(events GCStart)" = 20 ]
    [ "$(events "$surviving")" -gt 0 ]
    has_no_samples
}

@test "-events takes threading, or perfcollect's keywords" {
    record_events -Events threading
    unzip -Z1 t.trace.zip | grep -q 'nettrace$'
    [ "$(events GCStart)" = 0 ]
    record_events -events DotNETRuntime_ExceptionKeyword,DotNETRuntime_LoaderKeyword
    [ "$(events GCStart)" = 0 ]
    [ "$(events InvalidOperationException)" = 30 ]
}

@test "view's -processfilter and -graphtype choose the process and the tree's direction" {
    cp "$(workload hot.c)" one
    cp one two
    collect collect t -- sh -c './one 0.3; ./two 0.3'
    collect view t.trace.zip -ProcessFilter two --format folded >two.folded
    [ "$(share two.folded '^two;')" = 100 ]
    collect view t.trace.zip -GraphType caller | grep -Eo 'outer|hot_a' >down
    collect view t.trace.zip -graphtype CALLEE | grep -Eo 'outer|hot_a' >up
    [ "$(head -n 1 down)/$(head -n 1 up)" = outer/hot_a ]
}

@test "what has no equivalent is refused with the alternative" {
    run -2 collect collect t -pid $$ -rawevents DotNETRuntime:GCStart_V2
    contains "$output" --dotnet-events
    run -2 collect collect t -pid $$ -PerfOpt -F99
    contains "$output" --rate
    run -2 collect collect t -pid $$ -events LTTng_Kernel_ProcessLifetimeKeyword
    contains "$output" --thread-time
    run -2 collect collect t -pid $$ -events DotNETRuntime_NoSuchKeyword
    run -2 collect collect t -pid $$ -nolttng -noperf
    run -2 collect collect t -pid $$ -bogus
    contains "$output" "'-bogus'"
}

@test "install has nothing to install, and shows what works" {
    run -0 collect install -force
    contains "$output" 'nothing to install'
    contains "$output" recorder
}

@test "setenv starts a shell whose runtimes write their symbols" {
    need node
    SHELL=/bin/sh run -0 --separate-stderr collect setenv <<<'echo "$DOTNET_PerfMapEnabled"; node -p process.pid'
    [ "${lines[0]}" = 1 ]
    [ -s "/tmp/perf-${lines[1]}.map" ]
    rm "/tmp/perf-${lines[1]}.map"
}
