#!/usr/bin/env bats
# jitmapmerge on logs and streams that the tests write. Stock perf judges its output.

load ../helpers/common
load ../helpers/jit

# resolve STREAM_LINE...: prints the names that pid 0x64 gets from the files in LOGS.
resolve() {
    local log options=()
    need perf
    for log in ${LOGS-log}; do options+=(--jit "100=$log"); done
    printf '%s\n' 'mmap 64 1 1000 9000 //anon' "$@" | fixture stream >in.data
    jitmapmerge "${options[@]}" in.data >out.data 2>said
    names_in out.data
}

dump() { printf '%s\n' "$@" | fixture dump "${FLAGS-0}" >log; }

@test "the public jitdump has 13 methods, and the garbled one gets a clear error" {
    need_corpus
    run -0 jitmapmerge --list "$CORPUS/jit/jit-simple-julia.dump"
    [ "${#lines[@]}" = 13 ]
    run -1 jitmapmerge --list "$CORPUS/jit/jit-julia-partial.dump"
    contains "$output" "jit-julia-partial.dump': the jitdump's header is corrupt"
}

@test "the public perf maps keep their names, and a line with no address is counted" {
    need_corpus
    run -0 --separate-stderr jitmapmerge --list "$CORPUS/jit/nodejs-perf-map-regression"
    [ "${#lines[@]}" = 2 ]
    # shellcheck disable=SC2154 # set by run
    contains "$stderr" 'skipped 1 malformed line'
    diff <(sort "$CORPUS/jit/nodejs-perf-map") <(jitmapmerge --list "$CORPUS/jit/nodejs-perf-map" | sort)
    jitmapmerge --list "$CORPUS/jit/perf-42.map" >listed
    diff <(grep -v ' stub<' "$CORPUS/jit/perf-42.map" | cut -d' ' -f3- | sort -u) \
        <(grep -v ' stub<' listed | cut -d' ' -f3- | sort -u)
    jitmapmerge --list listed | cmp - listed
}

@test "CRLF, a BOM, blank lines, tabs and 0x change nothing" {
    printf '1000 10 first one\n2000 2a second\n' >plain
    printf '\xef\xbb\xbf0x2000\t0X2A \t second\r\n\r\n\n  00001000 0x10 first one' >odd
    run -0 jitmapmerge --list odd
    [ "$output" = "$(<plain)" ]
    tr '\n' '\r' <plain >odd
    jitmapmerge --list odd | cmp - plain
}

@test "a jitdump cut at any byte yields its whole records" {
    dump 'load 1 1000 10 aa' 'load 2 2000 10 bb'
    local size
    for size in $(seq 0 158); do
        head -c "$size" log >cut.dump
        jitmapmerge --list cut.dump 2>>said | wc -l
    done | uniq -c | xargs >counts
    # A header of 40 bytes, and records of 59.
    [ "$(<counts)" = '99 0 59 1 1 2' ]
    grep -q truncated said
}

@test "a file that is no log, or is missing, is refused by name" {
    echo 'hello world' >notes.txt
    run -1 jitmapmerge --list notes.txt
    contains "$output" "'notes.txt': it is neither a perf map nor a jitdump"
    echo 'sample 64 1 1000' | fixture stream >in.data
    run -1 jitmapmerge --jit 100=absent in.data
    contains "$output" "cannot open 'absent'"
    run -2 jitmapmerge --jit absent in.data
}

@test "a reused address has the name that it had at the time, in whatever order both were written" {
    dump 'load 300 1008 40 third' 'load 100 1000 20 first' 'load 200 1000 20 second'
    [ "$(resolve 'sample 64 250 1010' 'sample 64 150 1010' 'sample 64 350 1010')" = 'first second third' ]
    [ ! -s said ]
}

@test "samples from before the runtime was woken get the names that it then lists" {
    dump 'load 500 1000 20 old' 'load 600 1000 20 new'
    [ "$(resolve 'sample 64 10 1000' 'sample 64 700 1000')" = 'old new' ]
}

@test "no name is guessed backwards where dynamic methods come and go" {
    dump 'load 500 1000 20 dynamicClass::a' 'load 600 1000 28 dynamicClass::b'
    printf '1000 28 dynamicClass::b\n' >map
    [ "$(LOGS='log map' resolve 'sample 64 10 1000' 'sample 64 550 1000')" = '[unknown] dynamicClass::a' ]
}

@test "where dynamic methods come and go, only the jitdump can name one" {
    dump 'load 500 1000 20 dynamicClass::a' 'load 600 1000 28 dynamicClass::b'
    printf '%s\n' '2000 20 dynamicClass::c' '3000 20 lasting' >map
    [ "$(LOGS='log map' resolve 'sample 64 700 2000' 'sample 64 701 3000')" = '[unknown] lasting' ]
}

@test "a perf map that reuses an address of dynamic methods names neither" {
    printf '%s\n' '1000 20 dynamicClass::a' '2000 20 dynamicClass::b' '1000 20 dynamicClass::c' \
        '3000 20 dynamicClass::d' '2ff0 20 dynamicClass::e' >log
    [ "$(resolve 'sample 64 1 1000' 'sample 64 2 2000' 'sample 64 3 3000')" = '[unknown] dynamicClass::b [unknown]' ]
    printf '%s\n' '1000 20 dynamicClass::a' '1000 20 dynamicClass::a' >log
    [ "$(resolve 'sample 64 1 1000')" = dynamicClass::a ]
}

@test "a perf map's address has the later of two names, none of three, and a warning" {
    printf '%s\n' '1000 20 aa' '1000 20 bb' '2000 20 cc' '2000 20 dd' '2000 20 ee' \
        '3000 20 same' '3000 20 same' '3000 20 same' >log
    [ "$(resolve 'sample 64 '{1,2,3}' 3000')" = 'same same same' ]
    [ ! -s said ]
    [ "$(resolve 'sample 64 1 1000' 'sample 64 '{2,3}' 2000')" = 'bb [unknown] [unknown]' ]
    contains "$(<said)" 'a perf map has no times'
    lacks "$(<said)" 'lacks code'
}

@test "a dynamic method has no name after its jitdump broke off" {
    dump 'load 100 2000 20 lasting' 'load 100 1000 20 dynamicClass::a' 'load 200 3000 20 dynamicClass::b' \
        'load 300 4000 20 stub'
    truncate -s -5 log
    [ "$(resolve 'sample 64 150 1000' 'sample 64 400 1000' 'sample 64 401 2000')" = 'dynamicClass::a [unknown] lasting' ]
}

@test "a dynamic method has no name if the capture was cut short" {
    dump 'load 100 2000 20 lasting' 'load 100 1000 20 dynamicClass::a' 'load 200 1000 20 dynamicClass::b'
    [ "$(resolve 'sample 64 250 1000' 'sample 64 251 2000')" = 'dynamicClass::b lasting' ]
    jitmapmerge --capture --jit 100=log <in.data >captured.data
    local journal=("$PERFPIPE_STORE"/jit/*)
    truncate -s "$(grep -abo dynamicClass::b "${journal[0]}" | cut -d: -f1)" "${journal[0]}"
    jitmapmerge --resolve captured.data >out.data
    [ "$(names_in out.data)" = '[unknown] lasting' ]
}

has_open() { [ -n "$(find "/proc/$1/fd" -lname "$2")" ]; }

@test "a dynamic method has no name from the moment that its log was switched off" {
    need perf
    spawn "$(workload tinyjit.c)" -
    local target=$PID pid log=/tmp/jit-$PID.dump now
    wait_until grep -q '^10000000-' "/proc/$target/maps"
    pid=$(printf %x "$target") now=$(fixture now)
    # The last entry lies ahead, so that a slow test cannot put the removal long after it.
    local last=$((now + 1000000000000))
    printf 'load %x %x 10 %s\n' "$now" 0x10000100 lasting "$last" 0x10000000 dynamicClass::a |
        fixture dump >"$log"
    printf '%s %x %s\n' "mmap $pid" "$now" '10000000 1000 //anon' "sample $pid" "$last" 10000000 \
        "sample $pid" $((last + 1000)) 10000000 "sample $pid" $((last + 2000)) 10000100 |
        fixture stream >in.data
    mkfifo in
    spawn sh -c 'exec jitmapmerge <in >out.data'
    exec 5>in
    cat in.data >&5
    wait_until has_open "$PID" "$log"
    rm "$log"
    exec 5>&-
    wait "$PID"
    [ "$(names_in out.data)" = 'dynamicClass::a [unknown] lasting' ]
}

@test "moved code keeps its name, and the place that it left has none" {
    dump 'load 10 1000 20 mover' 'move 100 1000 3000 20'
    [ "$(resolve 'sample 64 50 1004' 'sample 64 150 3004' 'sample 64 160 1004')" = 'mover mover [unknown]' ]
}

@test "a stub inside a larger range has its own name, whichever is listed first" {
    printf '%s\n' '1000 100 stub_block' '1010 8 inner' '2010 8 early' '2000 100 stub_late' >log
    [ "$(resolve 'sample 64 10 1000' 'sample 64 11 1012' 'sample 64 12 1020' 'sample 64 13 1012' \
        'sample 64 14 2020' 'sample 64 15 2012')" = 'stub_block inner stub_block inner stub_late early' ]
}

@test "the jitdump wins, and the map fills its gaps" {
    dump 'load 5 1000 20 from_dump'
    printf '%s\n' '1000 20 from_map' '2000 20 only_map' >map
    [ "$(LOGS='log map' resolve 'sample 64 10 1000' 'sample 64 11 2000')" = 'from_dump only_map' ]
}

@test "names survive a later mapping, reach a memfd and a dll, and leave a library alone" {
    printf '%s\n' '1000 20 again' '20000 20 in_memfd' '30000 20 in_dll' '3f000 3000 beside' >log
    [ "$(resolve 'mmap 64 2 20000 1000 /memfd:doublemapper (deleted)' \
        'mmap 64 2 30000 1000 /app/App.dll' 'mmap 64 2 40000 1000 /nowhere/libc.so.6' \
        'sample 64 10 1000' 'mmap 64 11 1000 1000 //anon' 'sample 64 12 1000' \
        'sample 64 13 20000' 'sample 64 14 30000' 'sample 64 15 3f000' 'sample 64 16 40010')" = \
        'again again in_memfd in_dll beside [unknown]' ]
}

@test "a forked child has its parent's names as of the fork, until it execs" {
    dump 'load 10 1000 20 inherited' 'load 200 1000 20 parents_later'
    [ "$(resolve 'fork 65 100 64' 'sample 64 300 1000' 'sample 65 310 1000' 'exec 65 320' \
        'mmap 65 321 1000 1000 //anon' 'sample 65 330 1000')" = 'parents_later inherited [unknown]' ]
}

@test "a wrong clock flag is noticed, either way" {
    FLAGS=1 dump 'load 100 1000 20 first' 'load 200 1000 20 second'
    [ "$(resolve 'sample 64 150 1000' 'sample 64 250 1000')" = 'first second' ]
    grep -q 'wrong clock flag' said
    dump 'load 7000000000000 1000 20 cycles'
    [ "$(resolve 'sample 64 150 1000')" = cycles ]
    grep -q 'another clock' said
}

@test "reused addresses in a recording without the monotonic clock get a warning" {
    dump 'load 100 1000 20 first' 'load 200 1000 20 second'
    echo 'sample 64 250 1000' | fixture stream perf-clock | jitmapmerge --jit 100=log 2>said >out.data
    grep -q -- '-k mono' said
}

@test "the halves together equal the whole, and resolve needs only the store" {
    dump 'load 100 1000 20 first' 'load 200 1000 20 second'
    resolve 'sample 64 150 1000' round 'sample 64 250 1000' >/dev/null
    jitmapmerge --capture --jit 100=log <in.data >captured.data
    rm log
    jitmapmerge --resolve captured.data | cmp - out.data
    jitmapmerge --resolve < <(cat captured.data) | cmp - out.data
    jitmapmerge out.data | cmp - out.data
}

@test "records pass while the pipe is open, if there is no JIT code" {
    mkfifo in
    spawn sh -c 'exec jitmapmerge <in >out.data'
    exec 5>in
    echo 'sample 64 10 1000' | fixture stream >&5
    wait_until test -s out.data
    exec 5>&-
    wait "$PID"
}

@test "a million methods merge in linear time and under 256 MB" {
    [ -x /usr/bin/time ] || lacking "GNU time is not installed"
    local count seconds=() kilobytes used
    for count in 100000 1000000; do
        awk -v count=$count 'BEGIN { for (i = 0; i < count; i++)
            printf "load %x %x 30 Namespace.Class%d::Method(int,string)\n",
                1000 + i, 65536 + i * 7919 % count * 64, i }' | fixture dump >log
        printf 'sample 64 %x 10000\n' 1 9999999 | fixture stream >in.data
        /usr/bin/time -o usage -f '%U %M' jitmapmerge --jit 100=log in.data >out.data
        read -r used kilobytes <usage
        seconds+=("$used")
    done
    between 0 "$kilobytes" $((256 * 1024))
    # Quadratic work would take a hundred times as long.
    between 0 "${seconds[1]}" "$(awk -v small="${seconds[0]}" 'BEGIN { print 30 * (small + 0.02) }')"
    stackfmt --format folded out.data | grep -q 'Namespace.Class0::Method(int,string) 2$'
}
