#!/usr/bin/env bats
# collect start --memory, on the objects of runtimes that were started with no option.

load ../helpers/common
load ../helpers/runtimes
load ../helpers/collect
load ../helpers/calltree
load ../helpers/dotnet
load ../helpers/jvm
load ../helpers/memory
load ../helpers/objects

@test ".NET's allocated bytes have their split, their types and the runtime's own total" {
    splits_on_dotnet sdk
}

@test "a JVM's allocated bytes have their split, their types and its own total, and nothing is left" {
    splits_on_jvm
}

@test "a JVM that cannot be attached to is not signalled, and the verdict says why" {
    ROUNDS=50 spawn_allocating_jvm -XX:+DisableAttachMechanism
    record_objects
    contains "$(memory_runtime_cause)" 'attaching to it is switched off'
    [ "$(wc -l <said)" = 2 ]
}
