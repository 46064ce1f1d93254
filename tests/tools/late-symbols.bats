#!/usr/bin/env bats
# Names, inlined frames and lines that a trace gains after it was recorded.

load ../helpers/common
load ../helpers/collect
load ../helpers/binaries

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
        export DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH=$PWD/cache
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

@test "a stripped binary's functions are told apart, at the addresses that nm gives" {
    need nm
    record_stripped
    local name address
    collect view t.trace.zip --brief >top
    for name in hot_a:60:90 hot_b:10:40; do
        address=$(nm symbols/deep/any-name | awk -v name="${name%%:*}" '$3 == name { sub(/^0*/, ""); print $1 }')
        IFS=: read -r _ least most <<<"$name"
        between "$least" "$(awk -v label="[app+0x$address]" '$NF == label { print $1 + 0 }' top)" "$most"
    done
    contains "$(collect view t.trace.zip --format folded --tidy)" "[app+0x$address] "
    lacks "$(collect view t.trace.zip --format folded)" '+0x'
}

@test "debug info that zstd compressed gives the same lines and inlined frames" {
    local program
    program=$(workload inlined.c -fno-omit-frame-pointer -no-pie)
    objcopy --compress-debug-sections=zstd "$program" symbols/app || skip 'this objcopy has no zstd'
    objcopy --strip-all "$program" app
    profile --event cpu-clock:u -- ./app
    collect view t.trace.zip --symbols symbols --inline --lines --format folded >packed
    collect view t.trace.zip --symbols "$program" --inline --lines --format folded | diff - packed
    grep -q ';innermost inlined.c:[0-9]' packed
}

@test "a real debuginfod sees the headers, and the limit on size holds, with its own client and with curl" {
    record_stripped
    printf 'User-Agent: tester\n \nX-Forwarded-For: 198.51.100.7\n' >headers
    mkdir few
    local folder client
    for folder in /usr/bin /bin; do cp -ns "$folder"/* few 2>/dev/null || true; done
    rm -f few/debuginfod-find
    # shellcheck disable=SC2016 # for the inner shell
    DEBUGINFOD_HEADERS_FILE=$PWD/headers serve symbols sh -ec 'for client in find curl; do
        export DEBUGINFOD_CACHE_PATH=$PWD/$client.cache
        [ $client = find ] || PATH=$PWD/few
        DEBUGINFOD_MAXSIZE=100 "$0" view t.trace.zip --format folded >$client.small 2>&1
        rm -rf "$DEBUGINFOD_CACHE_PATH"
        : >server.log
        "$0" view t.trace.zip --format folded >$client.folded
        until grep -aq " 200 " server.log; do sleep 0.1; done
        cp server.log $client.log
    done' "$ROOT/bin/collect"
    [ -d find.cache ] && [ ! -d curl.cache ]
    for client in find curl; do
        grep -q 'over DEBUGINFOD_MAXSIZE' $client.small
        run -1 grep hot_a $client.small
        grep -q hot_a $client.folded
        grep -a 'XFF:198.51.100.7.* 200 ' $client.log
    done
}
