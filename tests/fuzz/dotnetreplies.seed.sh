#!/bin/sh
# usage: dotnetreplies.seed.sh FOLDER
# A refusal, and an acceptance before the method events of our .NET workloads.
set -eu

printf 'DOTNET_IPC_V1\0\30\0\377\377\0\0\205\23\23\200' >"$1/refusal"

# seed NAME WORKLOAD SECONDS KEYWORDS RUNDOWN
seed() {
    # shellcheck disable=SC2016 # for the inner shell
    ROOT=$PWD TEST_CACHE=${TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/perfpipe-tests} bash -ec '
        . tests/helpers/runtimes.bash
        dll=$(dotnet_workload "$1")
        DOTNET_EnableEventPipe=1 DOTNET_EventPipeOutputPath=$0 DOTNET_EventPipeRundown=$4 \
            DOTNET_EventPipeConfig=Microsoft-Windows-DotNETRuntime:$3:5 "$DOTNET" "$dll" "$2"' \
        "$folder/events" "$2" "$3" "$4" "$5" >/dev/null
    { printf 'DOTNET_IPC_V1\0\34\0\377\0\0\0\1\0\0\0\0\0\0\0' && cat "$folder/events"; } >"$folder/$1"
    rm "$folder/events"
}

folder=$1
seed reports JitHeavy 0.01 18 0
seed entries Hot 0 2000000018 0
seed listing Hot 0 0 1
