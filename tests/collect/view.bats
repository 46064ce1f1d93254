#!/usr/bin/env bats
# collect view and stackfmt, on recordings whose every sample is known.

load ../helpers/common
load ../helpers/collect
load ../helpers/view

setup_file() { make_scenes shop before waits events tiers hostile; }
setup() { use_scenes; }

folded() { collect view --format folded "$@"; }

# pprof_top FILE [OPTION]...: "FLAT NAME" for each function, from the real pprof.
pprof_top() {
    go tool pprof -top -sample_index=0 -nodefraction=0 -symbolize=none "${@:2}" "$1" |
        awk 'table && $1 { flat = $1; $1 = $2 = $3 = $4 = $5 = ""; print flat, $0 }
            $1 == "flat" { table = 1 }' | squeeze
}

@test "folded gives each stack once, the heaviest first" {
    same "$(folded shop.data | sort)" 'db;main;query 200
gc;collect;alloc 100
web;main;serve;parse 400
web;main;serve;render;render;alloc 200
web;main;serve;send;[kernel.kallsyms] 100'
    same "$(folded shop.data | awk '{ print $NF }' | xargs)" '400 200 200 100 100'
}

@test "top gives self and total shares, and counts a recursive function once" {
    collect view shop.data --limit 0 | squeeze >top
    contains "$(head -n 1 top)" '1000 samples of cpu-clock in shop.data'
    grep -qx '40.00% 40.00% 400 jit-5000001.jit parse' top
    grep -qx '30.00% 30.00% 300 jit-5000001.jit alloc' top
    grep -qx '0.00% 20.00% 0 jit-5000001.jit render' top
    same "$(collect view shop.data --sort total --brief --limit 2 | awk '{ print $2, $NF }' | sort)" \
        $'70.00% main\n70.00% serve'
}

@test "a tree runs down to the callees, or up to the callers" {
    same "$(collect view shop.data --callees --process db --brief | awk '{ print $1, $NF }' | xargs)" \
        '100.00% db 100.00% main 100.00% query'
    same "$(collect view shop.data --callers --focus alloc --brief | awk '{ print $1 + 0, $NF }' | xargs)" \
        '30 alloc 20 render 20 render 20 serve 20 main 20 web 10 collect 10 gc'
}

@test "processes, threads and times can be chosen, and a choice that matches nothing fails" {
    same "$(folded shop.data --process db)" 'db;main;query 200'
    same "$(folded shop.data --process 5000002)" 'db;main;query 200'
    [ "$(weight <(folded shop.data --process web))" = 800 ]
    same "$(folded shop.data --thread gc)" 'gc;collect;alloc 100'
    same "$(folded shop.data --time 0.4-0.6)" 'web;main;serve;render;render;alloc 200'
    same "$(folded shop.data --time 0.8-)" 'db;main;query 200'
    run -1 folded shop.data --process nope
    contains "$output" 'no samples match'
    run -2 folded shop.data --time 2-1
}

@test "tables and trees fit the terminal, and colour obeys NO_COLOR" {
    local format
    for format in top tree; do
        NO_COLOR=1 on_terminal 60 50 "collect view hostile.data --format $format" >shown
        lacks "$(<shown)" $'\e'
        between 50 "$(LC_ALL=C.UTF-8 wc -L <shown)" 60
    done
    contains "$(on_terminal 60 50 'collect view shop.data')" $'\e['
    run -2 on_terminal 60 50 'collect view shop.data --format pprof'
}

@test "a method that is too wide loses its signature, and keeps its name" {
    collect view hostile.data --focus Cart --width 72 --brief >shown
    [[ $(<shown) == *'  Shop.Cart::Add' ]]
    contains "$(collect view hostile.data --focus Cart)" 'instance void [Shop] Shop.Cart::Add(int32)'
}

@test "the tiers of a method are one function, unless asked otherwise" {
    same "$(folded tiers.data | cut -d ';' -f 2-)" 'void [A] T::Run() 40'
    contains "$(folded tiers.data --tiers)" 'T::Run()[QuickJitted] 10'
}

@test "of several events the one with most samples is shown, with a note" {
    run -0 --separate-stderr folded events.data
    same "${output#*;}" 'main;touch 30'
    contains "$stderr" page-faults
    same "$(folded events.data --event cpu-clock | cut -d ';' -f 2-)" 'main;compute 10'
    run -1 folded events.data --event cycles
}

@test "thread time is in microseconds, with sleep apart from the wait for a CPU" {
    folded waits.data >stacks
    [ "$(weight stacks 'work')" = 300000 ]
    [ "$(weight stacks 'nap.*\[blocked\]')" = 600000 ]
    [ "$(weight stacks 'nap.*\[runnable\]')" = 100000 ]
}

@test "several traces are summed, each under its origin" {
    folded shop.data before.data >stacks
    [ "$(weight stacks '^shop.data;')" = 1000 ]
    [ "$(weight stacks '^before.data;')" = 2000 ]
    contains "$(collect view shop.data before.data | squeeze)" '20.00% 20.00% 600 jit-5000001.jit parse'
}

@test "a diff compares shares, though the traces differ in length" {
    collect view shop.data --diff before.data | squeeze >table
    grep -q '^+30.00% 10.00% 40.00% .* parse$' table
    grep -q '^-30.00% 60.00% 30.00% .* alloc$' table
    contains "$(folded shop.data --diff before.data)" 'web;main;serve;parse 200 400'
}

@test "every format gives the same total" {
    need go jq
    collect view shop.data --output shop.pb.gz
    collect view shop.data --output shop.speedscope.json
    [ "$(weight <(folded shop.data))" = 1000 ]
    [ "$(collect view shop.data --limit 0 --brief | awk '{ sum += $3 } END { print sum }')" = 1000 ]
    contains "$(collect view shop.data --format tree)" '1000 samples'
    [ "$(collect view shop.data --format script | grep -c cpu-clock:)" = 1000 ]
    [ "$(collect view shop.data --format perfview | grep cpu-clock: | grep -vc ^swapper)" = 1000 ]
    [ "$(jq '[.profiles[].weights[]] | add' shop.speedscope.json)" = 1000 ]
    [ "$(pprof_top shop.pb.gz | awk '{ sum += $1 } END { print sum }')" = 1000 ]
    same "$(pprof_top shop.pb.gz -tagfocus thread=gc)" '100 alloc'
    same "$(pprof_top shop.pb.gz -tagfocus pid=^5000002)" '200 query'
}

@test "go tool pprof, samply and perf report all read a real archive" {
    need go perf unzip jq
    [ -x "$TEST_CACHE/samply/bin/samply" ] || lacking "samply is not installed"
    local hot samples
    hot=$(workload hot.c)
    spawn "$hot" 600
    record_pid t "$PID" 1500
    samples=$(verdict t .samples)

    collect view t.trace.zip --output t.pb.gz
    pprof_top t.pb.gz | awk '{ print $2, $1 }' >flat
    hot_split flat 4
    [ "$(weight flat)" = "$samples" ]
    contains "$(go tool pprof -raw -symbolize=none t.pb.gz)" "$(readelf -n "$hot" | awk '/Build ID/ { print $3 }')"

    unzip -q t.trace.zip
    "$TEST_CACHE/samply/bin/samply" import t.trace/perf.data --save-only -o samply.json
    [ "$(jq '[.threads[].samples.length] | add' samply.json)" = "$samples" ]

    run -0 collect view t.trace.zip --format perf
    contains "$output" hot_a
}

@test "hostile names stay text in every format" {
    need go jq
    local format
    for format in top tree folded script perfview speedscope html; do
        collect view hostile.data --format "$format" --output "$format"
        iconv -f UTF-8 -t UTF-8 "$format" >/dev/null
        run -1 grep -aP '[\x00-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]' <(LC_ALL=C cat "$format")
        grep -q end_of_template "$format"
    done
    [ "$(grep -c '^[^;]*;main;[^;]* 10$' folded)" = 12 ]
    [ "$(wc -l <folded)" = 12 ]
    contains "$(<folded)" ';semi:colon 10'
    contains "$(<folded)" ';Größe_関数 10'
    [ "$(grep -c $'^\t' script)" = 240 ]
    run -1 grep '<img' html
    jq -r '.shared.frames[].name' speedscope >names
    grep -qxF "quote\"back\\slash'" names
    grep -qxF '</script><img src=x onerror=alert(1)><!--' names
    collect view hostile.data --output hostile.pb.gz
    [ "$(pprof_top hostile.pb.gz | grep -c '^10 ')" = 12 ]
}

@test "'| head' ends quietly" {
    local format
    for format in script perfview html; do
        collect view before.data --format "$format" 2>said | head -n 1 >first
        [ -s first ] && [ ! -s said ] || fail "$format: $(<said)"
    done
}

@test "one pass can also write the page and the table" {
    stackfmt shop.data --format perfview --page page.html --top top --limit 2 >text
    stackfmt shop.data --format perfview | cmp - text
    stackfmt shop.data --limit 2 | cmp - top
    grep -q parse page.html
}

@test "an output is written whole or not at all, and never over its trace" {
    echo old >out.html
    run -1 collect view shop.data --process nope --output out.html
    same "$(<out.html)" old
    run -2 collect view shop.data --output shop.data
    run -2 collect view shop.data --format svg
}
