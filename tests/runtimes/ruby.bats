#!/usr/bin/env bats
# The system's Ruby, read from outside as it is found. tests/matrix has the other versions.

load ../helpers/common
load ../helpers/collect
load ../helpers/container
load ../helpers/calltree
load ../helpers/servers
load ../helpers/scripts

setup() {
    common_setup
    use_ruby
}

@test "Ruby's methods stand among the native frames, and have short names in a tree" {
    CALLS+=("$MAIN(;calls(;[a-z_ ]+)*)?")
    check_calls 1200 14
    contains "$(collect view t.trace.zip --format tree)" ' block in via_builtin'
}
