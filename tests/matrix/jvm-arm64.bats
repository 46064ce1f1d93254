#!/usr/bin/env bats
# HotSpot's reader on Debian's arm64 JRE, in a guest.

load ../helpers/common
load ../helpers/runtimes
load ../helpers/collect
load ../helpers/calltree
load ../helpers/jvm
load ../kernels/guest
load ../helpers/guest-runtime

setup_file() {
    make -s -C "$ROOT" dist DIST_ARCHES=aarch64
    guest_add_packages openjdk-17-jre-headless
    java_command Tree
    guest_add "${JAVA[-2]}" classes
    guest_boot arm64
}

# record_tree SHAPE CPU_MS [JVM_OPTION]...: an emulated machine takes fewer samples in its stride.
record_tree() {
    guest_record t "$2" "/usr/lib/jvm/java-17-openjdk-arm64/bin/java ${*:3} -cp /classes Tree $1 900" \
        --rate 250 --event cpu-clock
}

@test "arm64: a known tree and its split" {
    record_tree split 6000
    has_split t 6
    is_named_and_whole t
}

@test "arm64: prologues, epilogues and dispatch" {
    record_tree calls 3000
    has_calls
}

@test "arm64: the same, interpreted" {
    record_tree calls 3000 -Xint
    has_calls
}

@test "arm64: stubs and JNI" {
    record_tree stubs 3000
    has_stubs
}
