#!/usr/bin/env bats
# Each test lays out a distribution's folders below ./root.

load ../helpers/common

# candidate PATH SCRIPT
candidate() {
    mkdir -p "root/${1%/*}"
    printf '#!/bin/sh\n%s\n' "$2" >"root/$1"
    chmod +x "root/$1"
}

versioned() { candidate "usr/bin/perf_$1" "echo perf version $1"; }

refusing_wrapper() {
    candidate usr/bin/perf 'echo "WARNING: perf not found for kernel 9.9" >&2; exit 2'
}

pick() { perfpick --root "$PWD/root" --kernel "$@" | sed "s|^$PWD/root/||"; }

series() { "$1" --version | grep -o '[0-9][0-9]*\.[0-9]*' | head -n 1; }

# Debian's perf as perf_X.Y and conda-forge's in linux-tools, behind a wrapper that refuses.
real_builds() {
    local conda=$TEST_CACHE/perf/bin/perf
    need perf
    [ -x "$conda" ] || lacking "conda-forge's perf is not installed"
    SYSTEM=$(series "$(perfpick)") CONDA=$(series "$conda")
    [ "$SYSTEM" != "$CONDA" ] || skip "both builds are $CONDA"
    refusing_wrapper
    mkdir -p "root/usr/lib/linux-tools-$CONDA.0-1"
    ln -s "$(perfpick)" "root/usr/bin/perf_$SYSTEM"
    ln -s "$conda" "root/usr/lib/linux-tools-$CONDA.0-1/perf"
    SYSTEM_PATH=usr/bin/perf_$SYSTEM CONDA_PATH=usr/lib/linux-tools-$CONDA.0-1/perf
}

@test "of two real builds behind a refusing wrapper, the one that fits the kernel is chosen" {
    real_builds
    [ "$(pick "$SYSTEM.0-18-amd64")" = "$SYSTEM_PATH" ]
    [ "$(pick "$CONDA.7-generic")" = "$CONDA_PATH" ]
    local by_age
    mapfile -t by_age < <(printf '%s\n' "$SYSTEM $SYSTEM_PATH" "$CONDA $CONDA_PATH" | sort -V)
    [ "$(pick 4.19.0)" = "${by_age[0]#* }" ]
    [ "$(pick 99.1.0)" = "${by_age[1]#* }" ]
}

@test "--need passes over the best fit if that build lacks the feature" {
    real_builds
    "root/$SYSTEM_PATH" version --build-options | grep -q 'libslang: . *on' || skip "no TUI in perf"
    "root/$CONDA_PATH" version --build-options | grep -q 'libslang: . *OFF'
    [ "$(pick "$CONDA.0" --need dwarf,clockid)" = "$CONDA_PATH" ]
    [ "$(pick "$CONDA.0" --need tui)" = "$SYSTEM_PATH" ]
    contains "$(pick "$CONDA.0" --need tui --list | grep "^$CONDA_PATH")" "lacks tui"
    run -2 perfpick --need teleport
}

@test "the order is exact version, same series, nearest newer, nearest older" {
    local order=(5.15.90 5.15.120 5.15.10 5.19.1 6.1.0 5.10.200 5.4.0) version
    for version in "${order[@]}"; do
        versioned "$version"
    done
    candidate usr/lib/linux-tools/5.15.90-7-generic/perf 'echo perf version 5.15.99'
    [ "$(pick 5.15.90-7-generic)" = usr/lib/linux-tools/5.15.90-7-generic/perf ]
    rm -r root/usr/lib
    for version in "${order[@]}"; do
        [ "$(pick 5.15.90-7-generic)" = "usr/bin/perf_$version" ]
        rm "root/usr/bin/perf_$version"
    done
}

@test "WSL, linuxkit, Azure and COS releases parse" {
    local pair
    for pair in 5.15.153.1-microsoft-standard-WSL2=5.15.153 6.10.14-linuxkit=6.10.14 \
        6.5.0-1025-azure=6.5.0 6.1.100+=6.1.100 4.4.0-19041-Microsoft=4.4.0 6.12-rc3=6.12.0; do
        versioned "${pair#*=}"
        versioned 6.8.0
        [ "$(pick "${pair%=*}")" = "usr/bin/perf_${pair#*=}" ]
    done
    run -2 perfpick --kernel banana
}

@test "candidates that hang, crash, flood or lack a library are survived, and --list says why" {
    versioned 5.4.0
    candidate usr/bin/perf_6.1 "sleep 1000 & echo \$! >'$PWD/child'; wait"
    candidate usr/bin/perf_6.2 'kill -SEGV $$'
    candidate usr/bin/perf_6.3 'exec yes'
    candidate usr/bin/perf_6.4 'echo hello'
    echo 'int gone(void) { return 0; }' | cc -shared -o libgone.so -x c -
    echo 'int gone(void); int main(void) { return gone(); }' |
        cc -o root/usr/bin/perf_6.5 -x c - -L. -lgone
    refusing_wrapper

    pick 6.1.0 --timeout 1.5 --list >list
    grep -q '^usr/bin/perf_5.4.0.chosen' list
    grep -q '^usr/bin/perf_6.1.unusable.*hangs' list
    grep -q '^usr/bin/perf_6.2.unusable.*crashed' list
    grep -q '^usr/bin/perf_6.3.unusable' list
    grep -q '^usr/bin/perf_6.4.unusable.*not perf' list
    grep -q '^usr/bin/perf_6.5.unusable.*libgone.so' list
    grep -q '^usr/bin/perf.unusable.*perf not found for kernel' list
    wait_until is_gone "$(<child)"
}

@test "with none, the distribution's install command is given" {
    local pair
    mkdir -p root/etc
    for pair in 'ID=debian|apt-get install linux-perf' 'ID=alpine|apk add perf' \
        'ID=ubuntu|apt-get install linux-tools-6.5.0-1025-azure' \
        $'ID="rocky"\nID_LIKE="rhel centos"|dnf install perf'; do
        echo "${pair%|*}" >root/etc/os-release
        run -1 --separate-stderr perfpick --root root --kernel 6.5.0-1025-azure
        [ -z "$output" ]
        contains "$stderr" "${pair#*|}"
    done
}

@test "PATH is searched, but not its relative folders" {
    candidate opt/tools/perf 'echo perf version 6.1.0'
    candidate here/perf 'touch ran'
    [ "$(PATH=root/here:/opt/tools:$PATH pick 6.1.0)" = opt/tools/perf ]
    PATH=root/here:$PATH perfpick --list || true
    [ ! -e ran ]
}

@test "PERF overrides the search, and a broken one is not replaced silently" {
    versioned 4.4.0
    [ "$(PERF=$PWD/root/usr/bin/perf_4.4.0 perfpick)" = "$PWD/root/usr/bin/perf_4.4.0" ]
    PERF=/no/such/perf run -1 perfpick
    contains "$output" /no/such/perf
}
