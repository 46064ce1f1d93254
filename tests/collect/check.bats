#!/usr/bin/env bats
# The verdict: tracecheck and `collect check`.

load ../helpers/common
load ../helpers/runtimes
load ../helpers/archive

setup() {
    common_setup
    need perf jq
}

# Eight samples: six have a named leaf, and five reach main.
mixed_text() {
    hot_text
    script_sample hot 77/77 11.1 '[unknown] (/app/libsecret.so)' 'main (/app/hot)'
    script_sample hot 77/77 11.2 '[unknown] (/app/libsecret.so)'
    script_sample hot 77/77 11.3 'inflate (/lib/libz.so)'
    script_sample other 78/78 11.4 'inflate (/lib/libz.so)'
}

# stock_record FILE PROGRAM [PERF_OPTION]...
stock_record() {
    perf record -q -N -e cpu-clock:u -F 2000 -o "$1" "${@:3}" -- "$2" 0.3
}

# problem TRACE CODE: prints its cause and its fix.
problem() {
    collect check "$1" --json | jq -er --arg code "$2" \
        '.problems[] | select(.code == $code) | "\(.cause) / \(.fix)"'
}

@test "the shares count named leaves and stacks that reach main" {
    mixed_text >mixed.txt
    run -0 --separate-stderr collect check mixed.txt --json
    [ "$(jq -c '[.samples, .lost, .named_percent, .whole_stack_percent, .event]' <<<"$output")" = \
        '[8,0,75,62.5,"cpu-clock"]' ]
    [ "$(jq -c '.unnamed_modules | map([.module, .samples])' <<<"$output")" = \
        '[["/app/libsecret.so",2]]' ]
    [ "$(jq -c '.broken_stack_modules | map([.module, .samples])' <<<"$output")" = \
        '[["/lib/libz.so",2],["/app/libsecret.so",1]]' ]
    [ "$(jq -c '.processes | map([.pid, .name, .samples])' <<<"$output")" = \
        '[[77,"hot",7],[78,"other",1]]' ]
    run -0 collect check mixed.txt
    contains "$output" 'named         75.0%'
    contains "$output" 'whole stacks  62.5%'
}

@test "--min-named decides the exit status, wherever it stands" {
    mixed_text >mixed.txt
    collect check --min-named 75 mixed.txt
    collect check mixed.txt --min-named=74.9%
    run -1 --separate-stderr collect check mixed.txt --json --min-named 75.1
    contains "$stderr" '75.00% of samples are named'
    [ "$(jq .samples <<<"$output")" = 8 ]
}

@test "misuse exits 2" {
    local words
    hot_text >t
    for words in '' 't t' 't --jsn' 't --min-named' 't --min-named 101' 't --min-named=-1' \
        't --min-named most'; do
        # shellcheck disable=SC2086 # several words
        run -2 collect check $words
        contains "$output" 'collect check --help'
    done
}

@test "a good recording has no problems" {
    stock_record good.data "$(workload hot.c)" -g
    run -0 --separate-stderr collect check good.data --json
    jq -e '.named_percent >= 95 and .whole_stack_percent >= 95 and .problems == []' <<<"$output"
    [ "$(jq -r .recorder <<<"$output")" = perf ]
}

@test "a stripped binary is named with its build-id, and the way to its names" {
    local program
    program=$(workload hot.c -fno-omit-frame-pointer -s -Wl,--build-id=0x00112233445566778899)
    stock_record stripped.data "$program" -g
    run -0 problem stripped.data stripped
    contains "$output" 'stripped code of hot'
    contains "$output" --symbols
    run -0 collect check stripped.data
    contains "$output" 'build-id 00112233445566778899'
}

@test "a binary that is gone is told from a stripped one" {
    cp "$(workload hot.c)" gone
    stock_record gone.data ./gone -g
    rm gone
    run -0 problem gone.data missing-symbols
    contains "$output" 'the symbols of gone'
    contains "$output" 'collect merge'
}

@test "stacks that are broken, missing or not yet walked each get their own remedy" {
    local program
    program=$(workload hot.c -fomit-frame-pointer)
    stock_record fp.data "$program" -g
    contains "$(problem fp.data broken-stacks)" 'for want of frame pointers / record with --stacks dwarf'
    stock_record flat.data "$program"
    contains "$(problem flat.data no-stacks)" -g
    stock_record dwarf.data "$program" --call-graph dwarf,4096 -F 500
    [ "$(idinject dwarf.data | tracecheck --json | jq -r '.problems[].code')" = not-walked ]
    between 95 "$(collect check dwarf.data --json | jq .whole_stack_percent)" 100
}

@test "a recording with no samples exits 1, and says why" {
    perf record -q -N -e cpu-clock:u -c 1000000000 -o none.data true
    run -1 --separate-stderr collect check none.data --json
    [ "$(jq -c '[.samples, .problems[].code]' <<<"$output")" = '[0,"no-samples"]' ]
}

@test "a stream that is cut short gives its whole samples, and a problem" {
    hot_text | scriptimport | head -c -8 >cut.data
    [ "$(tracecheck --json cut.data | jq -c '[.samples, .problems[].code]')" = '[3,"truncated"]' ]
    [ "$(collect check cut.data --json | jq -c '[.samples, .problems[].code]')" = '[3,"truncated"]' ]
}

@test "the stages' notes join the verdict once each, and cannot drive the terminal" {
    hot_text | scriptimport >hot.data
    printf 'problem\tbusy\tsomebody \033[2J "else"\tstop it\n%.0s' 1 2 >notes
    printf 'fact\trecorder\tptrace\nfact\tcontainer\t77 4f2a\n' >>notes
    run -0 tracecheck --notes notes --json hot.data
    [ "$(jq -c '[.recorder, .processes[0].container, .problems[].code]' <<<"$output")" = \
        '["ptrace","4f2a","busy","approximate"]' ]
    run -0 tracecheck --notes notes hot.data
    contains "$output" 'fix: stop it'
    lacks "$output" $'\033'
}

@test "every public recording is judged, with its count of samples" {
    need_corpus
    local name samples judged=0
    while IFS=$'\t' read -r name samples _; do
        [ -f "$CORPUS/perfdata/$name" ] || continue
        [ "$(collect check "$CORPUS/perfdata/$name" --json | jq .samples)" = "$samples" ]
        judged=$((judged + 1))
    done <"$CORPUS/samples.tsv"
    ((judged > 10))
}
