#!/usr/bin/env bats
# `collect check --base`: on made-up recordings whose figures are known, and on a real program.
# tests/large/rise.bats has the many reruns.

load ../helpers/common
load ../helpers/collect
load ../helpers/view

setup_file() { make_scenes shop before slower scarce faults waits phases; }

setup() {
    need jq
    use_scenes
}

# judged JQ_FILTER: of the last run's comparison.
judged() { jq -c ".comparison | $1" <<<"$output"; }

@test "a trace passes against itself, and against a base that took longer" {
    run -0 collect check shop.data --base shop.data --max-rise 5
    contains "$output" 'passed: no function rose'
    run -0 --separate-stderr collect check shop.data --base before.data --max-rise 15% --json
    same "$(judged '[.result, .by, .unit, .base, .now]')" '["pass","time","nanoseconds",2000000000,1000000000]'
    [ "$(jq .samples <<<"$output")" = 1000 ]
}

@test "a failure names the deepest function that explains it, and not the kernel below that" {
    run -1 --separate-stderr collect check slower.data --base shop.data --max-rise 15 --json
    same "$(judged '.functions | map([.function, .rise_percent, .callers])')" '[["validate",30,["serve","main"]]]'
    contains "$(judged .over_the_limit)" '"main"'
    run -1 collect check slower.data --base shop.data --max-rise 15
    [[ $output == *'failed: '*'+30.0%'*'300ms  validate'*'from serve'* ]]
    run -0 collect check slower.data --base shop.data --max-rise 31
    run -0 collect check slower.data --base shop.data --max-rise 15 --process db
}

@test "--by share compares runs of unlike length" {
    run -1 --separate-stderr collect check shop.data --base before.data --max-rise 15 --by share --json
    same "$(judged '.functions | map([.function, .rise_percent])')" '[["parse",30]]'
    run -0 collect check slower.data --base shop.data --max-rise 24 --by share
}

@test "a rise past the limit by less than its noise does not fail" {
    run -0 collect check shop.data --base before.data --max-rise 9
    contains "$output" 'the greatest rise is 10.0%, with noise of 2.6%, in parse'
}

@test "traces that cannot be compared say why, and never pass" {
    refused() {
        run -1 --separate-stderr collect check "$1" --base "$2" --max-rise "$3" --json
        [ "$(judged .result)" = '"incomparable"' ]
        contains "$(judged .cause)" "$4"
        contains "$stderr" 'cannot compare the traces: '
    }
    refused faults.data shop.data 500 'different events'
    refused phases.data shop.data 500 "too few samples: 'phases.data' has 45"
    refused shop.data phases.data 500 'too few samples'
    refused scarce.data scarce.data 5 'too few samples to tell'
    refused waits.data shop.data 500 'only one of them holds blocked time'
    head -c -3000 shop.data >cut.data
    refused cut.data shop.data 500 truncated
}

@test "misuse is refused before a trace is opened" {
    run -2 collect check none --base none
    run -2 collect check none --max-rise 5
    run -2 collect check none --base none --max-rise lots
    contains "$output" "collect: bad --max-rise 'lots'"
    run -2 collect check none --base none --max-rise 5 --by size
}

@test "--min-named still fails a trace whose functions did not rise" {
    run -1 collect check shop.data --base shop.data --max-rise 15 --min-named 99
    contains "$output" 'passed: '
}

@test "the manual's recipe passes a faster build, and names the function that a slower one adds" {
    awk '/^```/ { code = $0 == "```sh"; next } code' "$ROOT/share/doc/ci.md" >recipe.sh
    mkdir old new
    build() { printf '#!/bin/sh\nexec %s %s\n' "$(workload job.c)" "$2" >"$1/benchmark" && chmod +x "$1/benchmark"; }
    build old 300
    build new 150
    sh -e recipe.sh
    rm ./*.trace.zip
    build new '300 100'
    run -1 sh -e recipe.sh
    [[ $output == *'failed: '*' validate'*'from solve'* ]]
    grep -q validate change.html
}
