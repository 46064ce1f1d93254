#!/usr/bin/env bats
# What a sample weighs, in each format and beside perf report; groups; and the order of samples.

load ../helpers/common
load ../helpers/collect
load ../helpers/view

setup_file() { make_scenes shop before waits faults heap pool phases distinct; }
setup() { use_scenes; }

folded() { collect view --format folded "$@"; }

# leaves FOLDED_OPTION...: "LEAF WEIGHT", by name.
leaves() {
    folded "$@" | sed 's/.*;//' | awk '{ sum[$1] += $2 } END { for (leaf in sum) print leaf, sum[leaf] }' |
        sort | xargs
}

# agree OURS THEIRS: two lists of "NAME PERCENT" are within a point of each other.
agree() {
    [ -s "$2" ]
    awk 'NR == FNR { gap[$1] += $2; next } { gap[$1] -= $2 }
        END { for (name in gap) if (gap[name] > 1 || gap[name] < -1) { print name, gap[name]; bad = 1 }
            exit bad }' "$1" "$2"
}

@test "folded weighs by period in whole numbers, and its total is still the number of samples" {
    same "$(leaves faults.data)" 'burst 91 trickle 9'
    run -1 grep -v ' [1-9][0-9]*$' <(folded faults.data)
    same "$(leaves faults.data --weight samples)" 'burst 10 trickle 90'
    same "$(leaves faults.data --weight events)" 'burst 9100 trickle 900'
    [ "$(weight <(folded faults.data --time -0.09))" = 90 ]
    run -2 folded faults.data --weight bytes
}

@test "every format weighs by period" {
    need go jq
    collect view faults.data | squeeze >top
    grep -q '^91.00% 91.00% 91 .* burst$' top
    grep -q '^0.00% 0.30% 0 .* step7$' top
    contains "$(collect view faults.data --format tree | squeeze)" '91.00% 91.00% 91 '
    contains "$(collect view faults.data --weight events)" '10000 events of page-faults'
    collect view faults.data --output faults.speedscope.json
    same "$(jq -c '.profiles[0].weights | [last, add]' faults.speedscope.json)" '[91,100]'
    collect view faults.data --output faults.pb.gz
    go tool pprof -top -symbolize=none faults.pb.gz | squeeze | grep '^9100 91.00% .* burst$'
    go tool pprof -top -symbolize=none -sample_index=0 faults.pb.gz | squeeze | grep '^91 91.00% .* burst$'
}

@test "thread time can be had as a count, or in nanoseconds" {
    [ "$(weight <(folded waits.data --weight samples))" = 320 ]
    [ "$(weight <(folded waits.data --weight events) blocked)" = 600000000 ]
}

@test "sizes are in bytes, what is held comes first, and neither is summed with samples" {
    same "$(leaves heap.data)" 'leak 3145728'
    contains "$(collect view heap.data --event allocated)" '120KiB of allocated'
    run -1 collect view heap.data shop.data
    contains "$output" 'beside a trace in bytes'
}

@test "sizes have units in tables and diffs, and times too where people read them" {
    contains "$(collect view heap.data | squeeze)" '100.00% 100.00% 3.00MiB '
    contains "$(collect view heap.data --format tree | squeeze)" '100.00% 3.00MiB leak'
    contains "$(collect view heap.data --diff heap.data | squeeze)" 'in total bytes module'
    contains "$(collect view waits.data --width 100 | squeeze)" '70.00% 70.00% 700ms blocked'
    contains "$(collect view waits.data | squeeze)" '70.00% 70.00% 700000 blocked'
}

@test "--time takes times of day: local, in UTC, or with a date" {
    # The scene begins at 14:03:10 UTC, and has "collect" from 0.7 to 0.8 s.
    local range
    for range in 16:03:10.7-16:03:10.8 14:03:10.7-14:03:10.8Z 700ms-14:03:10.8Z \
        '2026-03-01 16:03:10.7-2026-03-01T14:03:10.8Z'; do
        same "$(TZ=EET-2 folded shop.data --time "$range")" 'gc;collect;alloc 100'
    done
    [ "$(weight <(TZ=UTC folded shop.data --time 14:03-))" = 1000 ]
    TZ=UTC run -1 folded shop.data --time -14:03
    contains "$output" 'from 2026-03-01 14:03:10 UTC'
    run -1 folded "$ROOT/tests/fixtures/0.1.0-ptrace.trace.zip" --time 14:03-
    contains "$output" 'does not say when it was taken'
    run -2 folded shop.data --time 25:00-
}

@test "an archive knows when it was taken, with every recorder" {
    need perf jq unzip
    local recorder before after
    spawn "$(workload hot.c)" 600
    for recorder in builtin perf ptrace; do
        before=$(date -u +%FT%T.%3NZ)
        record_pid "$recorder" "$PID" 200 --recorder "$recorder"
        after=$(date -u +%FT%T.%3NZ)
        unzip -p "$recorder.trace.zip" '*/manifest.json' |
            jq -e --arg from "$before" --arg to "$after" '$from <= .started and .started <= $to'
        diff <(folded "$recorder.trace.zip") <(folded "$recorder.trace.zip" --time "$before-$after")
    done
}

@test "shares agree with perf report on page faults whose periods vary" {
    need perf
    perf record -q -N -e page-faults:u -F 2000 -o real.data "$(workload bursty.c)"
    perf report -i real.data --stdio --sort sym 2>/dev/null | awk '/_faults$/ { print $NF, $1 + 0 }' >theirs
    collect view real.data | awk '/_faults$/ { print $NF, $1 + 0 }' >ours
    agree ours theirs
    folded real.data >weighed
    folded real.data --weight samples >counted
    between 85 "$(share weighed quick_faults)" 99
    between 0 "$(share counted quick_faults)" 70
    [ "$(weight weighed)" = "$(weight counted)" ]
}

@test "shares agree with perf report on the public recordings" {
    need perf
    need_corpus
    local name event
    for name in armv7.perf_3.14-3.8 branch-4.14 callgraph-3.8 i686-3.4 proc.map.timeout-3.18 raw-3.4 remmap-3.2; do
        perf report -f -i "$CORPUS/perfdata/perf.data.$name" --stdio --no-children --no-branch-stack -g none \
            --sort pid >shown 2>/dev/null
        event=$(sed -n "s/^# Samples: .* of event '\(.*\)'/\1/p" shown | head -n 1)
        awk '/^# Samples/ && seen++ { exit } /^ +[0-9.]+%/ { print $2 + 0, $1 + 0 }' shown >theirs
        collect view "$CORPUS/perfdata/perf.data.$name" --event "$event" --group thread --brief |
            sed -E 's/^ *([0-9.]+)%[^(]*.* \((-?[0-9]+)\)  .*/\2 \1/' >ours
        agree ours theirs || fail "$name"
    done
}

@test "saving with little memory keeps fewer stacks, but their shares and all of PerfView's text" {
    stackfmt --format perfview --page full.html distinct.data >full
    PERFPIPE_BACKLOG=128K stackfmt --format perfview --page lean.html --top top distinct.data | cmp - full
    between 23 "$(awk '$NF == "late" { print $1 + 0 }' top)" 27
    grep -q '"pathCount":8000,' full.html
    between 400 "$(grep -o '"pathCount":[0-9]*' lean.html | cut -d : -f 2)" 1000
}

@test "pprof has a CPU profile's time beside the count" {
    need go
    collect view shop.data --output shop.pb.gz
    go tool pprof -top -symbolize=none shop.pb.gz | squeeze >top
    grep -x 'Type: cpu' top
    grep '^400ms 40.00% .* parse$' top
}

@test "pprof's seconds agree with the kernel's account" {
    need go jq
    collect start t -- "$(workload hot.c)" 1.5
    collect view t.trace.zip --output t.pb.gz
    local seconds
    seconds=$(go tool pprof -top -symbolize=none -unit s t.pb.gz | sed -n 's/.*Total samples = \([0-9.]*\)s.*/\1/p')
    between 0.92 "$(collect check t.trace.zip --json | jq "$seconds / .cpu_seconds")" 1.08
}

@test "speedscope has samples in the order of time" {
    need jq
    collect view phases.data --output phases.speedscope.json
    same "$(jq -c '.shared.frames as $frames | .profiles[0] |
        [[.samples[] | $frames[last].name], .weights, .endValue]' phases.speedscope.json)" \
        '[["read","solve","read"],[10,30,5],45]'
}

@test "a thread's name that is longer than the kernel keeps gets a warning, with the ids" {
    run -0 --separate-stderr folded pool.data --thread http-nio-8080-exec-12
    contains "$stderr" 'only 15 characters'
    contains "$stderr" '5000002, 5000003'
    run -0 --separate-stderr folded pool.data --thread 5000003
    same "$output$stderr" 'http-nio-8080-e;second 30'
    run -0 --separate-stderr folded pool.data --thread http-nio-8080-e
    same "$stderr" ''
}

@test "--group ranks processes, threads and containers, and makes them the roots" {
    same "$(collect view shop.data --group process --brief | squeeze)" \
        $'80.00% 800 web (5000001) parse\n20.00% 200 db (5000002) query'
    contains "$(collect view shop.data --group thread | squeeze)" '10.00% 100 gc (5000011) alloc'
    contains "$(folded shop.data --group process)" 'web (5000001);collect;alloc 100'
    contains "$(collect view shop.data --group process --diff before.data | squeeze)" '20.00% +0.00% 200 db query'
    echo '{"containers": [{"pid": 5000002, "id": "'"$(printf '0123456789abcdef%.0s' 1 2 3 4)"'"}]}' >verdict
    same "$(stackfmt shop.data --verdict verdict --group container --brief | squeeze)" \
        $'80.00% 800 [no container] parse\n20.00% 200 0123456789ab query'
    run -2 collect view shop.data --group process --format script
}

@test "each format of the table is in the helps, the completions and the manual" {
    local format
    for format in $(stackfmt --formats | awk '{ print $1 }'); do
        stackfmt --help | grep -q "^  $format  "
        collect view --help | grep -q "^  $format  "
        sh "$ROOT/lib/sh/complete.sh" "$ROOT/bin" collect view --format '' | grep -q "^$format"$'\t'
        grep -qx ".It Cm $format" "$ROOT/share/man/stackfmt.1"
    done
    diff <(stackfmt --formats | awk '{ print $1 }' | sort) \
        <(sed -n '/^.Ss Formats/,/^.El/s/^.It Cm //p' "$ROOT/share/man/stackfmt.1" | sort)
}
