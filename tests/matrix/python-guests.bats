#!/usr/bin/env bats
# The BPF programs that copy script frames, on other kernels and on arm64.

load ../helpers/common
load ../helpers/collect
load ../helpers/calltree
load ../helpers/python
load ../kernels/guest
load ../helpers/guest-runtime

# check_guest GUEST ARCH DEBIAN_ARCH
check_guest() {
    local folder=$TEST_CACHE/guests/$2/python3.11-minimal path
    # Each test boots a guest of its own.
    local BATS_FILE_TMPDIR=$BATS_TEST_TMPDIR
    make -s -C "$ROOT" dist "DIST_ARCHES=$2"
    sh "$ROOT/tests/kernels/unpack.sh" "$folder" "$3" python3.11-minimal
    for path in lib lib64 usr/lib usr/bin/python3.11; do
        [ ! -e "$folder/root/$path" ] || guest_add "$folder/root/$path" "$path"
    done
    guest_add "$TREE_PY" tree.py
    guest_boot "$1"

    # The collector and Python are alone in a pid namespace.
    guest "unshare -fp --mount-proc sh -c '/usr/bin/python3.11 /tree.py tree >said &
        until [ -s said ]; do sleep 1; done; collect start t --pid \$! --rate 100 --event cpu-clock -d 4 2>t.err'"
    guest_fetch t
    [ "$(verdict t .recorder)" = builtin ]
    python_paths t
    echo "# $1: $(weight t.paths) samples, $(share t.paths '^<module>;forever;tree')% right" >&3
    has_call_tree t 0 '<module>;forever;tree(;(__init__|größe|numbers|by_key|drive;outer;inner))?(;spin)?' \
        '<module>;forever;tree;(drive|outer).*'

    guest_record w 1500 '/usr/bin/python3.11 /tree.py waits' --off-cpu
    [ "$(verdict w .recorder)" = bpf ]
    python_paths w
    between 10 "$(share w.paths ';run;listen ')" 60
    between 1 "$(share w.paths ';spin;GIL ')" 60
    kill "$GUEST_PID"
}

@test "Linux 6.1" { check_guest x86-6.1 x86_64 amd64; }
@test "Linux 6.12" { check_guest x86-6.12 x86_64 amd64; }
@test "arm64" { check_guest arm64 aarch64 arm64; }
