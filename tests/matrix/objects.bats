#!/usr/bin/env bats
# collect start --memory, on the objects of every other supported .NET and JDK.

load ../helpers/common
load ../helpers/runtimes
load ../helpers/collect
load ../helpers/calltree
load ../helpers/dotnet
load ../helpers/jvm
load ../helpers/memory
load ../helpers/objects

@test ".NET 6 has its split of allocated bytes" { splits_on_dotnet 6; }
@test ".NET 8 has its split of allocated bytes" { splits_on_dotnet 8; }
@test ".NET 10.0.0 has its split of allocated bytes" { splits_on_dotnet 10.0.0; }

@test "JDK 21 has its split of allocated bytes" {
    use_jdk 21
    splits_on_jvm
}

@test "JDK 25 has its split of allocated bytes" {
    use_jdk 25
    splits_on_jvm
}

@test "JDK 11 is too old, and the verdict says so" {
    use_jdk 11
    ROUNDS=50 spawn_allocating_jvm
    record_objects
    contains "$(memory_runtime_cause)" 'before Java 17'
    [ ! -e "/tmp/.java_pid$PID" ]
}
