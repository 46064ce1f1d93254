#!/usr/bin/env bats
# The check for CI, on real reruns of a fixed amount of work.

load ../helpers/common

setup() {
    need jq
    common_setup
}

record() { collect start "$1" --force -- "$(workload job.c)" 1000 "$2" 2>"$1.log"; }

# As the manual says, each run has a base that was recorded just before it.
judge() {
    record base 0 && record new "$1" || return
    collect check new.trace.zip --base base.trace.zip --max-rise 15 --json |
        jq -r '.comparison | "\(.result) \(.functions[0].function) \(100 * .now / .base | round)%"'
}

@test "20 reruns of one program all pass at 15%" {
    for _ in $(seq 20); do judge 0; done | tee results
    [ "$(grep -c '^pass ' results)" = 20 ]
}

@test "20 runs in which one function adds 30% all fail, and name it" {
    for _ in $(seq 20); do judge 30; done | tee results
    [ "$(grep -c '^fail validate ' results)" = 20 ]
}
