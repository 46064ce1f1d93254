#!/usr/bin/env bats
# Names that our own programs leave in the store. Stock perf judges jitmapmerge's output.
# shellcheck disable=SC2030,SC2031 # each test sets its own PID

load ../helpers/common
load ../helpers/jit

namer() {
    "$(library_workload namer.c)" "$PERFPIPE_STORE" "$@"
}

# stream LINE...: writes in.data, in which process PID has code that no file describes.
stream() {
    need perf
    printf '%s\n' "mmap $PID 0 1000 9000 //anon" "$@" | fixture stream >in.data
}

@test "a made-up address has its name in any process, and one that nobody gave has none" {
    local first second PID=7fff01
    first=$(namer 'JS:first')
    second=$(namer other second | tail -1)
    stream "sample $PID 10 $first" "fork 7fff02 20 $PID" "sample 7fff02 30 $first" \
        "sample 7fff02 31 $second" "sample $PID 40 $second" "sample $PID 50 1000000000000008"
    jitmapmerge in.data >out.data
    [ "$(names_in out.data)" = 'JS:first JS:first second second [unknown]' ]
    jitmapmerge out.data | cmp - out.data
}

@test "a log of names that is cut or damaged gives no wrong name" {
    local addresses PID=7fff01
    mapfile -t addresses < <(namer whole damaged cut)
    sed -i s/damaged/DAMAGED/ "$PERFPIPE_STORE"/names/frames-*
    truncate -s -1 "$PERFPIPE_STORE"/names/frames-*
    stream "sample $PID 1 ${addresses[0]}" "sample $PID 2 ${addresses[1]}" \
        "sample $PID 3 ${addresses[2]}"
    jitmapmerge in.data >out.data
    [ "$(names_in out.data)" = 'whole [unknown] [unknown]' ]
}

@test "real addresses are named over time, in a dll too, by names that came after the capture" {
    spawn sleep 120
    local now process=$PID
    now=$(fixture now)
    at() { printf %x $((now + $1)); }
    local PID
    PID=$(printf %x "$process")
    stream "mmap $PID $(at 0) 20000 1000 /app/Library.dll" "sample $PID $(at 1) 20010" \
        "sample $PID $(at 15) 1010" "sample $PID $(at 25) 1010" "sample $PID $(at 35) 1010"
    jitmapmerge --capture < <(cat in.data) >captured.data
    namer --code "$PID" "$(at 5)" 20000 40 precompiled "$(at 10)" 1000 20 first \
        "$(at 20)" 1000 20 - "$(at 30)" 1000 20 second
    kill "$process"
    jitmapmerge --resolve captured.data >out.data
    [ "$(names_in out.data)" = 'precompiled first [unknown] second' ]
}
