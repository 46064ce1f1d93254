#!/usr/bin/env bats
# The readers of PHP and Ruby, on the system's builds and on each of conda-forge's. INTERPRETERS
# chooses among them, as in 'php ruby:3.4'.

load ../helpers/common
load ../helpers/collect
load ../helpers/container
load ../helpers/calltree
load ../helpers/servers
load ../helpers/scripts

# on_each php|ruby|any COMMAND...: each has a folder of its own, and ends before the next begins.
on_each() {
    local one version all=(php php:8.{1,5} ruby ruby:3.{1..4} ruby:4.0)
    for one in ${INTERPRETERS-${all[@]}}; do
        [[ $1 == any || $one == "$1"* ]] || continue
        # conda-forge built this one without YJIT.
        [[ $one != ruby:3.2 || $2 != with_jit ]] || continue
        echo "$one"
        version=${one#"${one%:*}"}
        "use_${one%:*}" ${version:+"${version#:}"}
        cd "$(mktemp -d "$BATS_TEST_TMPDIR/XXXXXX")" || return
        "${@:2}"
        containers_teardown
        common_teardown
    done
}

@test "a known call tree is exact, and its shares are within 3 points" {
    on_each any check_calls 4000 3
}

@test "a known call tree is exact with the JIT on" {
    on_each any with_jit check_calls 4000 3
}

@test "a known call tree is exact through ptrace" {
    RECORD_WITH='--recorder ptrace' on_each any check_calls 6000 6
}

@test "generators, fibers and threads are right" {
    on_each any check_switches 4000 3
}

@test "generators, fibers and threads are right with the JIT on" {
    on_each any with_jit check_switches 4000 3
}

@test "in a default container, root reads its own interpreter" {
    on_each any check_container 0 6000
}

@test "in a default container, uid 1000 reads its own interpreter" {
    on_each any check_container 1000 6000
}

@test "a burst's time is not charged to the sleep that follows it" {
    on_each any check_naps 1000
}

@test "a wait has its script function" {
    on_each any check_waits --thread-time
    on_each any check_waits --off-cpu
    RECORD_WITH='--recorder ptrace' on_each any check_waits --thread-time
}

@test "a wait for the GVL is told from one for input" {
    on_each ruby check_gvl --thread-time
    RECORD_WITH='--recorder ptrace' on_each ruby check_gvl --thread-time
}

# check_depth MODE DEPTH
check_depth() {
    record_tree "$1" 300
    [[ $(depths) =~ ^$2\ $MAIN$ ]] || fail "$(depths)"
    is_whole
}

check_cut() {
    record_tree deeper 300
    between 0 "$(verdict t .whole_stack_percent)" 10
    [[ $(depths) =~ ^[0-9]{3}\ recurse$ ]] || fail "$(depths)"
}

@test "Ruby's recursion is whole 500 deep, and PHP's is whole 300 deep and marked as cut at 500" {
    on_each ruby check_depth deep 501
    on_each php check_depth deep 301
    on_each php check_cut
}

@test "Ruby's callers have their lines" {
    on_each ruby check_lines
    on_each ruby with_jit check_lines
}

@test "no name is wrong while Ruby's methods are made and freed" {
    on_each ruby check_churn 2000
}

@test "an unknown version gives native frames, and a problem" {
    on_each any check_unknown_version
}

@test "php-fpm's workers are read by the master's pid" {
    use_php
    check_fpm 1000 -d opcache.file_update_protection=0
}

@test "php-fpm's workers are read with the JIT on" {
    use_php
    check_fpm 1000 "${JIT[@]}"
}

@test "a forked WEBrick's workers are read by the master's pid" {
    use_ruby
    check_webrick 1000
}

@test "a PHP that is embedded in another program is read" {
    use_php
    [ -e /usr/lib/libphp.so ] || lacking 'libphp is not installed'
    RUN=("$(workload embedder.c -lphp)")
    check_calls 4000 3
}
