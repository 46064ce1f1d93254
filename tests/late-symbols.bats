#!/usr/bin/env bats
# Names, inlined frames and lines that a trace gains after it was recorded.

load helpers/common
load helpers/collect
load helpers/binaries

setup() {
    common_setup
    export XDG_CACHE_HOME=$PWD/cache DEBUGINFOD_URLS=
    mkdir -p symbols/deep
}

record_stripped() {
    strip_hot
    mv app.debug symbols/deep/any-name
    profile -- ./app 0.3
    has_no_hot_names
    rm app
}

# serve FOLDER: a real debuginfod. It has no option for its address, so it and the command that
# follows run in a network namespace, where there is only loopback.
serve() {
    need_root
    need debuginfod curl ip
    # shellcheck disable=SC2016 # for the inner shell
    unshare -npf --kill-child sh -c '
        ip link set lo up
        debuginfod -d :memory: -p 8002 -F "$1" >server.log 2>&1 &
        export DEBUGINFOD_URLS=http://127.0.0.1:8002
        until curl -fs --noproxy "*" -o /dev/null "$DEBUGINFOD_URLS/buildid/$2/debuginfo"; do
            kill -0 $! || exit
            sleep 0.1
        done
        shift 2
        exec "$@"' sh "$1" "$(build_id_of "$1/deep/any-name")" "${@:2}"
}

@test "a stripped binary gains its names from a folder, by build-id" {
    record_stripped
    fold t --symbols symbols
    has_hot_names
}

@test "a file with another build-id is refused, though it has the name" {
    record_stripped
    rm symbols/deep/any-name
    objcopy --only-keep-debug "$(impostor)" symbols/app.debug
    run -0 --separate-stderr collect view t.trace.zip --symbols symbols --format folded
    lacks "$output" wrong_
    contains "$stderr" 'build-id'
}

@test "a stripped binary gains its names from a real debuginfod" {
    record_stripped
    serve symbols collect view t.trace.zip --format folded >t.folded
    has_hot_names
}

@test "inlined frames and lines are those of addr2line -i" {
    need addr2line
    local program
    program=$(workload inlined.c -fno-omit-frame-pointer -no-pie)
    objcopy --strip-all "$program" app
    cp "$program" symbols
    profile --event cpu-clock:u -- ./app
    # For each distinct leaf in the program: its address, then each frame's function and line.
    collect view t.trace.zip --symbols symbols --inline --lines --format script | awk '
        /^[^\t ]/ { leaf = ""; open = 1 }
        open && /^\t/ && $NF !~ /inlined|\/app\)$/ { open = 0 }
        open && /^\t/ { if (!leaf) leaf = $1; sub(/\+0x.*/, "", $2); leaf = leaf " " $2; last = $NF }
        open && /^ / { leaf = leaf " " $1 }
        open && /^ / && last != "(inlined)" { open = 0; if (last ~ /\/app\)$/) print leaf }' | grep outermost | sort -u >leaves
    between 3 "$(wc -l <leaves)" 1000
    local offset frames base
    base=$(readelf -lW app | awk '$1 == "LOAD" { print $3; exit }')
    while read -r offset frames; do
        [ "$frames" = "$(addr2line -fi -e "$program" "$(printf %x $((base + 0x$offset)))" |
            sed 's/ (discriminator.*//' | xargs)" ] || fail "at $offset we have: $frames"
    done <leaves
    fold t --symbols symbols --inline
    between 10 "$(share t.folded ';main;outermost;middle;innermost [0-9]+$')" 100
}
