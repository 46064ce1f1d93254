#!/usr/bin/env bats
# HotSpot's reader on each long-term release.
# shellcheck disable=SC2016 # for awk

load ../helpers/common
load ../helpers/runtimes
load ../helpers/collect
load ../helpers/container
load ../helpers/jit
load ../helpers/calltree
load ../helpers/jvm

# on_each_jdk COMMAND...: each has a folder of its own, and its JVM ends before the next begins.
on_each_jdk() {
    local version
    for version in ${JDKS-8 11 17 21 25}; do
        echo "JDK $version"
        use_jdk "$version"
        cd "$(mktemp -d "$BATS_TEST_TMPDIR/jdk$version.XXXX")" || return
        "$@"
        common_teardown
    done
}

check_calls() {
    spawn_tree calls "$@"
    record_pid t "$PID" 1000
    has_calls
}

check_javac() {
    spawn_javac 600
    record_pid t "$PID" 5000
    verdict t '"\(.named_percent)% named, \(.whole_stack_percent)% whole"'
    is_named_and_whole t
    fold t
    between 97 "$(share t.folded '^java;.*;JavaMain;.*Compile\.main' '^java;')" 100
}

@test "a known tree and its split" { on_each_jdk check_split 2500; }
@test "the same, interpreted" { on_each_jdk check_split 2500 -Xint; }
@test "prologues, epilogues and dispatch" { on_each_jdk check_calls; }
@test "the same, interpreted, with attach off" { on_each_jdk check_calls -Xint -XX:+DisableAttachMechanism; }
@test "stubs and JNI" { on_each_jdk check_stubs 1000; }
@test "1,500 frames" { on_each_jdk check_deep 2000; }
@test "thread time" { on_each_jdk check_waits --thread-time; }
@test "waits, by BPF or context switches" { on_each_jdk check_waits --off-cpu; }
@test "waits, by ptrace" { on_each_jdk check_waits --thread-time --recorder ptrace; }
@test "javac's stacks are whole" { on_each_jdk check_javac; }
@test "no name is wrong in 100,000, under unloading and reuse" { on_each_jdk check_churn 20000; }
@test "nor under ZGC" { JDKS=21 on_each_jdk check_churn 10000 -XX:+UseZGC; }
@test "nor without the JVM's counters" { JDKS=17 on_each_jdk check_churn 5000 -XX:-UsePerfData; }
@test "in a default container, as root" { check_container 0; }

# call_shares: from a stack a line, "WEIGHT FRAME...", the percentage that holds each call.
call_shares() {
    awk '{ total += $1; delete seen
            for (i = 3; i <= NF; i++) if (!seen[call = $(i - 1) ">" $i]++) sum[call] += $1 }
        END { for (call in sum) print call, 100 * sum[call] / total }' | LC_ALL=C sort
}

@test "javac's hot calls have the shares that JFR gives them" {
    use_jdk 21
    spawn_javac 1200 -XX:FlightRecorderOptions:stackdepth=2048
    local jvm=$PID
    "$JDK/bin/jcmd" "$jvm" JFR.start name=t settings=none +jdk.ExecutionSample#enabled=true \
        +jdk.ExecutionSample#period=10ms
    record_pid t "$jvm" 25000
    "$JDK/bin/jcmd" "$jvm" JFR.stop name=t "filename=$PWD/t.jfr"
    kill "$jvm"
    # JFR hides the frames of lambdas' classes, and samples only threads that are in Java code.
    "$JDK/bin/jfr" print --events jdk.ExecutionSample --stack-depth 2048 t.jfr |
        awk '/stackTrace = / { stack = "" } /^ *\]/ { print 1, stack }
            $1 ~ /^com\.sun\.tools\.javac/ && !/\$\$Lambda/ { sub(/\(.*/, "", $1); stack = $1 " " stack }' |
        call_shares >theirs
    fold t
    awk -F ';' '$1 == "java" && $NF ~ /\) [0-9]+$|chunks|adapters|Stub/ {
            count = split($NF, words, " "); stack = words[count]
            for (i = 2; i <= NF; i++)
                if ($i !~ /\$\$Lambda/ && match($i, / com\.sun\.tools\.javac[^ (]*\(/))
                    stack = stack substr($i, RSTART, RLENGTH - 1)
            print stack }' t.folded | call_shares >ours
    # JFR goes by the wall clock, and drops the samples that it cannot walk.
    shares_agree 5 50 15
}
