#!/bin/sh
# usage: dotnetobjects.seed.sh FOLDER
# The allocations of our .NET workload, as ticks and as samples.
set -eu

# shellcheck disable=SC2016 # for the inner shell
ROOT=$PWD TEST_CACHE=${TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/perfpipe-tests} bash -ec '
    . tests/helpers/runtimes.bash
    dll=$(dotnet_workload Allocate)
    cd "$0" && touch go stop
    export DOTNET_EnableEventPipe=1 DOTNET_EventPipeRundown=0
    for events in 1:5 80000000000:4; do
        DOTNET_EventPipeOutputPath=$0/$events DOTNET_EventPipeConfig=Microsoft-Windows-DotNETRuntime:$events \
            "$DOTNET" "$dll" 10 0
    done
    rm go stop' "$1" >/dev/null
