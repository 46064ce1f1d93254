#!/usr/bin/env bats
# Stretches of a recording. Stock perf, on the whole recording, says what each must hold.

load ../helpers/common
load ../helpers/jit

# listing FILE [FIELDS]: a line for each sample, in time order.
listing() {
    perf --buildid-dir "$PERFPIPE_STORE" script -i - --ns -G -F "${2-comm,pid,tid,time,ip,sym}" <"$1"
}

# since NS: the lines of a listing from that time on.
since() {
    awk -v from="$1" '{ match($0, /[0-9]+\.[0-9]+:/); time = substr($0, RSTART, RLENGTH - 1)
        sub(/\./, "", time) } time + 0 >= from'
}

# A JIT whose parent is gone, and others that come and go.
start_churn() {
    local tiny
    tiny=$(workload tinyjit.c)
    # shellcheck disable=SC2016 # for the inner shell
    spawn sh -c 'until [ -s go ]; do sleep 0.05; done
        "$0" inherited fork & first=$!
        until pgrep -P $first >child; do :; done; sleep 0.3; kill $first
        for n in $(seq 1000); do timeout 0.2 "$0" "passing_$n"; done' "$tiny"
}

teardown() {
    [ ! -s child ] || kill "$(<child)"
    common_teardown
    grep -lsE '^10000000 10 (inherited|passing_[0-9]+)$' /tmp/perf-*.map | xargs rm -f
}

# record SECONDS SPOOL_OPTION...: ./all is the whole stream, and ./kept what spool holds of it.
record() {
    { perfrec --pid "$PID" --duration "$1" | idinject | stackwalk | jitmapmerge --capture |
        tee all | spool --ready 4 "${@:2}" kept >totals; } 4>go
}

@test "the last stretch has perf's lines for that time, with the names of old and dead JITs" {
    need perf
    start_churn
    record 2
    jitmapmerge --resolve all >named
    PERFPIPE_NOTES=notes perftrim --last 1 --store "$PERFPIPE_STORE" all >trimmed
    local from until
    read -r _ _ from until <notes
    [ $((until - from)) = 1000000000 ]
    jitmapmerge --resolve trimmed >last
    listing last >got
    listing named | since "$from" | diff - got
    grep -q inherited got
    grep -q passing_ got
    (($(wc -l <got) < $(listing named | wc -l)))
    perftrim --from "$from" all | cmp - <(perftrim --from "$from" trimmed)
}

@test "spool --keep holds the end whole and named, and drops the rest" {
    need perf
    start_churn
    PERFPIPE_KEEP=1s record 4.5 --keep 1s
    jitmapmerge --resolve all >named
    PERFPIPE_NOTES=notes perftrim kept | jitmapmerge --resolve >last
    local from until
    read -r _ _ from until <notes
    between 1000 $(((until - from) / 1000000)) 3500
    listing last >got
    listing named | since "$from" | diff - got
    grep -q inherited got
    [ ! -e kept.next ]
}

@test "with --keep, --max-size shortens the stretch and stops nothing" {
    need perf
    awk 'BEGIN { print "exec 64 1"; print "mmap 64 2 1000 9000 /app"
        for (i = 1; i <= 20000; i++) { printf "sample 64 %x00000 1000\n", i; if (i % 100 == 0) print "round" } }' |
        fixture stream >all
    spool --keep 1h --max-size 64K kept <all
    between 16000 "$(stat -c %s kept)" 65536
    listing kept comm,time,ip,dso >got
    listing all comm,time,ip,dso | tail -n "$(wc -l <got)" | diff - got
}

@test "a reused pid keeps its own mappings, and a file that ends inside a record is read" {
    need perf
    printf '%s\n' 'exec 64 1' 'mmap 64 2 1000 1000 /first' 'fork 65 3 64' 'exec 64 4' \
        'mmap 64 5 1000 1000 /replaced' 'mmap 64 6 1000 1000 /second' 'mmap 66 6 1000 1000 /idle' \
        'sample 64 7 1000' 'sample 64 20 1000' 'sample 65 21 1000' 'sample 65 40 1000' |
        fixture stream | head -c -3 >all
    perftrim --from 16 --until 48 all >trimmed
    [ "$(listing trimmed pid,ip,dso | xargs)" = '100 1000 (/second) 101 1000 (/first)' ]
    run ! grep -ae replaced -e idle trimmed
}

@test "a wait that crosses the start or the end is clipped" {
    need perf
    spawn sleep 60
    wait_until grep -qx sleep "/proc/$PID/comm"
    ptracerec --pid "$PID" --thread-time --duration 0.6 >all
    PERFPIPE_NOTES=notes perftrim all >/dev/null
    local from
    read -r _ _ from _ <notes
    perftrim --from $((from + 200000000)) --until $((from + 300000000)) all >trimmed
    [ "$(listing trimmed period | awk '{ sum += $1 } END { print sum }')" = 100000000 ]
}

@test "a pipe, and ends in the wrong order, are refused" {
    run -1 perftrim --last 1 <(echo)
    contains "$output" 'it is not a file'
    run -2 perftrim --from 2 --until 1 all
}
