#!/usr/bin/env bats
# .NET on arm64, in a guest. Debian has no such runtime, so $TREE_ARM64 must name Tree.cs as
# `dotnet publish -r linux-arm64 --self-contained -p:PublishSingleFile=true` makes it.

load ../helpers/common
load ../helpers/runtimes
load ../helpers/collect
load ../helpers/calltree
load ../helpers/jit
load ../helpers/dotnet
load ../kernels/guest
load ../helpers/guest-runtime

setup_file() {
    [ -f "${TREE_ARM64-}" ] || return 0
    make -s -C "$ROOT" dist DIST_ARCHES=aarch64
    guest_add_packages libstdc++6
    guest_add "$TREE_ARM64" service
    guest_boot arm64
}

teardown() { common_teardown; }

@test "arm64: a known tree and its split" {
    [ -f "${TREE_ARM64-}" ] || skip "TREE_ARM64 does not name a .NET program for arm64"
    # In steps, since each is slow. Its first session has the runtime compile a great deal.
    guest "spawn env DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 /service 900 >said; echo \$PID >pid
        eventually has_said ready said \$PID"
    guest "eventually dotnetrec --pid \$(cat pid) --duration 100ms >/dev/null 2>&1
        wait_for_cpu \$(cat pid) 25000"
    guest "start_recording t --pid \$(cat pid) --rate 100 --event cpu-clock
        wait_for_cpu \$(cat pid) 20000; stop_recording"
    guest_fetch t
    THREADS='^service$' tree_is_right t 6
    has_no_jit_problems t
}
