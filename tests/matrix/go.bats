#!/usr/bin/env bats
# Debian's Go and conda-forge's newest, in each way of building, against runtime/pprof.

load ../helpers/common
load ../helpers/collect
load ../helpers/go

# with_each_go CGO
with_each_go() {
    need go jq
    [ -x "$TEST_CACHE/go/bin/go" ] || lacking "conda-forge's Go is not installed"
    go_is_right go "$1" builtin ptrace perf
    go_is_right "$TEST_CACHE/go/bin/go" "$1" builtin ptrace perf
}

@test "Go without cgo" {
    with_each_go 0
}

@test "Go without cgo, stripped" {
    GO_FLAGS=('-ldflags=-s -w')
    with_each_go 0
}

@test "Go with cgo" {
    with_each_go 1
}

@test "Go with cgo, as a stripped PIE" {
    GO_FLAGS=(-buildmode=pie '-ldflags=-s -w')
    with_each_go 1
}
