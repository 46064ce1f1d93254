#!/usr/bin/env bats
# The tools in a user's own pipes, with stock perf at either end.

load ../helpers/common
load ../helpers/collect
load ../helpers/mainjob

setup() {
    common_setup
    need perf
}

# record_stream FILE [PERF_OPTION]...: half a second of hot.c, as perf writes it to a pipe.
record_stream() {
    perf record -q -o - -e cpu-clock:u -F 1000 -g "${@:2}" -- "$(workload hot.c)" 0.5 >"$1"
}

# perf_folded PERF_OPTION...: what stock perf sees in the program itself, folded here.
perf_folded() {
    perf "$@" -F comm,ip,sym,dso | awk '
        function flush() { if (stack != "") count[stack]++; stack = "" }
        /^\t/ && $NF ~ /\/hot\)$/ { stack = ";" $2 stack }
        /^$/ { flush() }
        END { flush(); for (stack in count) print stack, count[stack] }' | sort
}

# The same from a folded file.
own_frames() {
    awk '{
        n = split($1, frames, ";"); stack = ""
        for (i = 2; i <= n; i++) if (frames[i] ~ /^(_start|main|outer|hot_[ab]|now)$/) stack = stack ";" frames[i]
        if (stack != "") count[stack] += $NF
    } END { for (stack in count) print stack, count[stack] }' "$1" | sort
}

# report_count FUNCTION: its own samples, by stock perf in the unpacked archive.
report_count() {
    (cd elsewhere/t.trace && perf --buildid-dir symbols report -i perf.data --stdio --no-children \
        -g none -F sample,sym 2>/dev/null) | awk -v name="$1" '$0 ~ name { sum += $1 } END { print sum }'
}

@test "with the binary deleted, stock perf names the unpacked archive as we do" {
    cp "$(workload hot.c)" doomed
    spawn ./doomed 600
    record_pid t "$PID" 500
    kill -KILL "$PID"
    rm doomed
    unzip -q t.trace.zip -d elsewhere
    fold t
    between 100 "$(report_count hot_a)" 100000
    [ "$(report_count hot_a)" = "$(weight t.folded ';hot_a [0-9]+$')" ]
    [ "$(report_count hot_b)" = "$(weight t.folded ';hot_b [0-9]+$')" ]
}

@test "with the perf map deleted, stock perf names the archive's JIT code as we do" {
    need node
    spawn node --perf-basic-prof "$ROOT/tests/workloads/hot.js" 600
    wait_for_cpu "$PID" 500
    record_pid t "$PID" 500
    kill -KILL "$PID"
    rm "/tmp/perf-$PID.map"
    unzip -q t.trace.zip -d elsewhere
    fold t
    between 100 "$(report_count hot_a)" 100000
    [ "$(report_count hot_a)" = "$(weight t.folded 'hot_a[^;]*$')" ]
}

@test "the pipe needs no flags, and gives the stacks that perf script gives" {
    unset PERFPIPE_STORE
    export XDG_CACHE_HOME=$PWD/cache
    record_stream raw
    idinject <raw | jitmapmerge | stackfmt --format folded >ours.folded
    perf_folded script -i - <raw | grep -v plt >theirs
    grep -q ';main;outer;hot_a' theirs
    own_frames ours.folded | grep hot_ | diff - <(grep hot_ theirs)
    run -0 bash -c 'cat raw | idinject | jitmapmerge | stackfmt'
    [[ ${lines[2]} == *' hot_a' ]]
}

@test "our script format has perf script's samples, times, addresses and names" {
    record_stream raw
    simplify() { awk '/^\t/ { if ($2 ~ /^(hot_|outer|main)/) print $2; next } NF { print $1, $2, $(NF - 2), $NF }'; }
    idinject raw | stackfmt --format script | simplify >ours
    perf script -i - <raw | simplify | diff - ours
    between 100 "$(grep -c hot_a+0x ours)" 100000
}

@test "stock perf reads each filter's output" {
    record_stream raw
    perf_folded script -i - <raw >expected
    grep -q hot_a expected
    local filter
    for filter in perfdrain idinject jitmapmerge stackwalk; do
        "$filter" <raw | perf_folded --buildid-dir store script -i - | diff - expected
    done
}

@test "Ctrl-C to the whole pipe still gives the answer" {
    spawn_hot
    spawn bash -c "trap : INT; perf record -o - -g -e cpu-clock --no-buffering -p $HOT |
        idinject | jitmapmerge | stackfmt --format folded >out; echo \${PIPESTATUS[@]:1} >statuses"
    wait_until compgen -G 'store/.build-id/*/*/elf'
    wait_for_cpu "$HOT" 1000
    kill -INT -- "-$PID"
    wait_until test -s statuses
    [ "$(<statuses)" = '0 0 0' ]
    hot_split out 8
}

@test "a second Ctrl-C ends a filter whose pipe stays open" {
    record_stream raw
    mkfifo pipe
    exec 7<>pipe
    spawn idinject pipe >out
    cat raw >pipe
    wait_until test -s out
    wait_until interrupt "$PID"
}

interrupt() {
    kill -INT "$1" 2>/dev/null
    is_gone "$1"
}

@test "every public recording passes both filters with its count of samples" {
    need_corpus
    local file samples count=0
    while read -r file samples; do
        idinject "$CORPUS/perfdata/$file" 2>/dev/null | jitmapmerge >out 2>/dev/null
        [ "${PIPESTATUS[*]}" = '0 0' ] || fail "$file is refused"
        [ "$(tracecheck --json out | jq '[.events[].samples] | add // 0')" = "$samples" ] ||
            fail "$file does not have $samples samples"
        count=$((count + 1))
    done < <(tail -n +2 "$CORPUS/samples.tsv")
    [ "$count" = "$(find "$CORPUS/perfdata" -type f | wc -l)" ]
}

@test "a file, a compressed file and a pipe stream give the same answer" {
    perf record -q -o file.data -z -e cpu-clock:u -g -- "$(workload hot.c)" 0.3
    idinject file.data | stackfmt --format folded >file.folded
    [ "$(weight file.folded)" = "$(perf script -i file.data -G -F tid | wc -l)" ]
    idinject <file.data | idinject | stackfmt --format folded | diff - file.folded
}

@test "a stream that is cut anywhere yields its whole records, and a warning" {
    record_stream raw
    local size keep filter whole
    size=$(stat -c %s raw)
    for keep in $((size - 3)) $((size - 5003)) $((size - 9001)); do
        head -c "$keep" raw >part
        for filter in perfdrain idinject jitmapmerge stackwalk; do
            "$filter" part >mended 2>said
            contains "$(<said)" 'warning'
            run -0 --separate-stderr stackfmt --format script mended
            lacks "$stderr" 'cut short'
            whole=$(perf script -i raw -G -F event | wc -l)
            # What was cut off held no more than this, at 40 bytes for the smallest sample.
            between $((whole - (size - keep) / 40 - 1)) "$(grep -c cpu-clock <<<"$output")" "$whole"
        done
    done
}

@test "a file that is not perf.data is refused by name, with no output" {
    echo 'just some text' >'not perf.txt'
    : >empty
    local tool file
    for tool in perfdrain idinject jitmapmerge stackwalk stackfmt tracecheck waittime; do
        for file in 'not perf.txt' empty missing; do
            run -1 --separate-stderr "$tool" "$file"
            contains "$stderr" "'$file'"
            [ -z "$output" ]
        done
    done
}

@test "a write error fails each filter" {
    record_stream raw
    local tool
    for tool in perfdrain idinject jitmapmerge stackwalk stackfmt tracecheck; do
        run -1 bash -c "$tool raw >/dev/full"
        contains "$output" 'No space left'
    done
}

@test "each stage takes under 64 MB on a gigabyte" {
    make -s -C "$ROOT" build/native/bench/multiply
    spawn_hot
    perfrec --pid "$HOT" --duration 0.5 --stacks dwarf >one
    kill -STOP "$HOT"
    local times=$((1100000000 / 8 / $(stat -c %s one) + 1)) tool
    peak() { /usr/bin/time -f %M -o "$1.peak" "$@"; }
    "$ROOT/build/native/bench/multiply" 8 "$times" <one | tee >(wc -c >size) | peak idinject |
        peak jitmapmerge | peak stackwalk | peak stackfmt --format folded >out
    wait_until test -s size
    between 1000000000 "$(<size)" 3000000000
    between 95 "$(share out hot_)" 100
    for tool in idinject jitmapmerge stackwalk stackfmt; do
        between 1 "$(<"$tool.peak")" 65536
    done
}
