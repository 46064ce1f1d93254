#!/usr/bin/env bats
# V8's reader on Debian's arm64 Node, in a guest. Its library is stripped.

load ../helpers/common
load ../helpers/collect
load ../helpers/calltree
load ../helpers/node
load ../kernels/guest
load ../helpers/guest-runtime

setup_file() {
    make -s -C "$ROOT" dist DIST_ARCHES=aarch64
    GUEST_PROGRAMS=node guest_add_packages nodejs
    guest_add "$TREE" tree.js
    guest_boot arm64
}

# check_guest ROUNDS [NODE_OPTION]...: an emulated machine takes fewer samples in its stride.
check_guest() {
    # In steps, since each is slow and has a time limit.
    guest "spawn env WARM_ROUNDS=$1 /usr/bin/node ${*:2} /tree.js >said; echo \$PID >pid
        eventually has_said ready said \$PID"
    guest "start_recording t --pid \$(cat pid) --rate 250 --event cpu-clock
        wait_for_cpu \$(cat pid) 4500; kill -STOP \$(cat pid); stop_recording"
    guest_fetch t
    has_split t 6
    is_named_and_whole t
}

@test "arm64: a known tree and its split" { check_guest 1000; }
@test "arm64: the same, interpreted" { check_guest 5 --no-opt --no-sparkplug; }
@test "arm64: the same, in baseline code" { check_guest 5 --no-opt --always-sparkplug; }
