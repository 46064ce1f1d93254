#!/usr/bin/env bats
# Each recipe of share/doc/recipes.md, run as it is written.

load ../helpers/common

setup() {
    need perf
    common_setup
    spawn "$(workload hot.c)" 600
    wait_for_cpu "$PID" 20
}

# recipe HEADING: runs the code under it, and sets $output.
recipe() {
    awk -v heading="## $1" '/^## / { here = $0 == heading } /^```/ { code = !code; next } here && code' \
        "$ROOT/share/doc/recipes.md" >recipe.sh
    [ -s recipe.sh ] || fail "there is no recipe '$1'"
    PID=$PID run -0 --separate-stderr bash -e -o pipefail recipe.sh
}

@test "every recipe has a test" {
    [ "$(grep -c '^## ' "$ROOT/share/doc/recipes.md")" = "$(grep -c '^    recipe ' "$BATS_TEST_FILENAME")" ]
}

@test "hot functions" {
    recipe 'The hot functions, with stock perf'
    contains "${lines[2]}" hot_a
}

@test "flame graph" {
    recipe 'A flame graph, with no perf'
    grep -q '<html' flame.html
    grep -q hot_a flame.html
}

@test "ptrace" {
    recipe 'Where perf events are denied'
    [[ $output == *main*outer*hot_a* ]]
}

@test "picking" {
    recipe 'The best perf and the best event for this machine'
    contains "$output" hot_a
}

@test "thread time" {
    recipe 'Running and blocked time'
    between 500000 "$(weight <(echo "$output") ';main;')" 1500000
}

@test "stock perf" {
    recipe 'Read it with stock perf'
    [[ $output == *hot_a*outer*main* ]]
}

@test "one file" {
    recipe 'One file that carries its symbols'
    contains "$(PERFPIPE_STORE=$PWD/empty collect view app.data)" hot_a
}

@test "names as a test" {
    recipe 'Fail a job whose profile lacks names'
    contains "$output" named
}

@test "counting" {
    recipe 'Count events'
    contains "${lines[0]}" timestamp,target,socket,cpu,task-clock,page-faults
    ((${#lines[@]} > 1))
}

@test "text to pprof" {
    # shellcheck disable=SC2016 # Markdown
    recipe 'From the text of `perf script` to pprof'
    gzip -dc app.pb.gz | grep -q hot_a
}
