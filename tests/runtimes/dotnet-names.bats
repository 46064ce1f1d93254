#!/usr/bin/env bats
# .NET's names from its events, on 10.0.0, which a perf map can deadlock. tests/matrix has the rest.

load ../helpers/common
load ../helpers/runtimes
load ../helpers/collect
load ../helpers/calltree
load ../helpers/jit
load ../helpers/dotnet

@test ".NET 10.0.0 runs on after it is recorded making stubs, and its methods are named" {
    survives_recordings 2
}

@test "a method has the same name from events as in the runtime's own perf map" {
    spells_as_its_map sdk
}

@test "code that is unloaded never lends its name, even when the process is killed" {
    names_nothing_wrongly 10.0.0 2000
}

@test "a .NET that unloads assemblies is not asked to list its code, and runs on" {
    survives_unloading sdk 1
}

has_forgotten() {
    awk -v name="$1" '$0 ~ name { starts[$2] } $4 == "-" && $2 in starts { found = 1 } END { exit !found }' listed
}

@test "a name ends when its dynamic method or its assembly is collected" {
    on_dotnet 10.0.0 Unloading.cs 600
    warm_up "${HOT[@]}"
    spawn "$(method_lister)" "$PID" >listed
    wait_until has_forgotten gen_0_
    wait_until has_forgotten gen_2_
}
