#!/bin/sh
# usage: nettrace.seed.sh FOLDER
# The events of our .NET workload: the runtime's, and those of its own EventSources.
set -eu

# shellcheck disable=SC2016 # for the inner shell
ROOT=$PWD TEST_CACHE=${TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/perfpipe-tests} bash -ec '
    . tests/helpers/runtimes.bash
    dll=$(dotnet_workload Events)
    export DOTNET_EnableEventPipe=1 DOTNET_EventPipeRundown=0
    DOTNET_EventPipeOutputPath=$0/runtime DOTNET_EventPipeConfig=Microsoft-Windows-DotNETRuntime:c001:4 \
        "$DOTNET" "$dll"
    DOTNET_EventPipeOutputPath=$0/sources DOTNET_EventPipeConfig=Shop-Orders:ffff:5,Warehouse:ffff:5 \
        "$DOTNET" "$dll"' "$1" >/dev/null
