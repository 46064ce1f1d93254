#!/usr/bin/env bats
# The system's PHP, read from outside as it is found. tests/matrix has the other versions.

load ../helpers/common
load ../helpers/collect
load ../helpers/container
load ../helpers/calltree
load ../helpers/servers
load ../helpers/scripts

setup() {
    common_setup
    use_php
}

@test "PHP's generators and fibers are right under its JIT" {
    with_jit check_switches 1200 14
}

@test "php-fpm's workers are read by the master's pid, with no opcode cache" {
    check_fpm 400 -d opcache.enable=0
}
