#!/usr/bin/env bats
# The system's JVM, read from outside as it is found. tests/matrix has the other versions.
# shellcheck disable=SC2016 # Java puts $ in names

load ../helpers/common
load ../helpers/runtimes
load ../helpers/collect
load ../helpers/container
load ../helpers/jit
load ../helpers/calltree
load ../helpers/jvm

@test "a JVM with no option is read, not woken, and perf, pprof and PerfView's text have its names" {
    need perf go unzip
    check_split 2500
    unzip -q t.trace.zip
    run -0 perf --buildid-dir t.trace/symbols script -i t.trace/perf.data -F ip,sym
    [[ $output =~ 'long Tree.spin(long, long)'[^T]*'Tree.left(long)'[^T]*'Tree.split()' ]]
    collect view t.trace.zip --format pprof --output t.pb.gz
    contains "$(go tool pprof -traces -symbolize=none t.pb.gz)" 'Tree.left'
    contains "$(collect view t.trace.zip --format perfview)" 'Tree.left(long)'
}

@test "through perf, with attach off, prologues and dispatch keep their callers after a kill" {
    need perf
    spawn_tree calls -XX:+DisableAttachMechanism -XX:-UsePerfData \
        -XX:CompileCommand=quiet -XX:CompileCommand=exclude,Tree::main
    start_recording t --pid "$PID" --recorder perf
    wait_for_cpu "$PID" 1000
    kill -KILL "$PID"
    await_recording
    was_saved
    has_calls
}

@test "stubs and JNI code have their Java callers" {
    check_stubs 700
}

@test "a stack of 1,500 frames is whole" {
    check_deep 5000
}

@test "a wait has its Java callers" {
    check_waits --thread-time
}

@test "in a default container, uid 1000 reads its own JVM" {
    check_container 1000
}

@test "no name is wrong while classes are unloaded and their addresses used again" {
    check_churn 3000
}

@test "a method has the same name, read or woken" {
    java_command Tree -XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,Tree*::*' \
        -XX:+PreserveFramePointer
    spawn_ready "${JAVA[@]}" calls 600
    record_pid read "$PID" 400
    record_pid woken "$PID" 400 --stacks fp
    contains "$COLLECT_SAID" 'woke java'
    local name
    for name in read woken; do
        fold "$name"
        grep -oE '[^;]*Tree(\$Step.\.apply|\.dispatch)[^)]*\)' "$name.folded" | sort -u >"$name.names"
    done
    [ "$(wc -l <read.names)" = 5 ]
    diff read.names woken.names
}

# own_jdk: links to the JDK's files, but for a copy of its JVM, which is called engine.bin.
own_jdk() {
    local file
    cp -rs "$JDK/" jdk
    for file in bin/java lib/libjli.so; do
        cp --remove-destination "$JDK/$file" "jdk/$file"
    done
    cp "$JDK/lib/server/libjvm.so" jdk/lib/server/engine.bin
    ln -sf engine.bin jdk/lib/server/libjvm.so
    JDK=$PWD/jdk
}

@test "a JVM is known by its contents" {
    need javac
    own_jdk
    spawn_tree calls
    run ! grep -q libjvm "/proc/$PID/maps"
    record_pid t "$PID" 400
    has_calls
}

@test "a JVM whose tables are not the known ones gives native frames, and a problem" {
    need javac
    own_jdk
    LC_ALL=C sed -i 's/\x00_scope_decode_offset\x00/\x00_scope_recode_offset\x00/' jdk/lib/server/engine.bin
    spawn_tree stubs
    record_pid t "$PID" 400 --no-wake
    contains "$(verdict t '.problems[] | select(.code == "script-frames").cause')" \
        'does not describe PcDesc::_scope_decode_offset'
    fold t
    lacks "$(<t.folded)" ' Tree.'
    contains "$(<t.folded)" Java_java_util_zip_Deflater
}
