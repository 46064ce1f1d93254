#!/bin/sh
# usage: dotnetimage.seed.sh FOLDER
# The assemblies of our .NET workloads, and a small one of the runtime's, for its ReadyToRun code.
set -eu

# shellcheck disable=SC2016 # for the inner shell
ROOT=$PWD TEST_CACHE=${TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/perfpipe-tests} bash -ec '
    . tests/helpers/runtimes.bash
    for name in Names Events Hot; do cp "$(dotnet_workload "$name")" "$0"; done
    cp "$DOTNET_ROOT"/shared/Microsoft.NETCore.App/*/System.ComponentModel.dll "$0"' "$1"
