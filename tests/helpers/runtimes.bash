# The managed runtimes that come from conda-forge.

export DOTNET_ROOT=$TEST_CACHE/dotnet/lib/dotnet
export DOTNET=$DOTNET_ROOT/dotnet PYTHON=$TEST_CACHE/python/bin/python3
export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_CLI_TELEMETRY_OPTOUT=1

need_dotnet() { [ -x "$DOTNET" ] || lacking "the .NET SDK is not installed"; }
need_python() { [ -x "$PYTHON" ] || lacking "Python 3.13 is not installed"; }

# dotnet_workload NAME: builds tests/workloads/NAME.cs, and prints the path of its dll.
dotnet_workload() {
    local source=$ROOT/tests/workloads/$1.cs folder references=() file
    folder=$TEST_CACHE/dotnet-workloads/$(cksum <"$source" | tr -d ' ')
    if [ ! -e "$folder/$1.runtimeconfig.json" ]; then
        mkdir -p "$folder"
        for file in "$DOTNET_ROOT"/packs/Microsoft.NETCore.App.Ref/*/ref/net*/*.dll; do
            references+=("-r:$file")
        done
        "$DOTNET" "$DOTNET_ROOT"/sdk/*/Roslyn/bincore/csc.dll -nologo -optimize \
            "${references[@]}" "-out:$folder/$1.dll" "$source" >&2 || return
        cp "$ROOT/tests/workloads/runtimeconfig.json" "$folder/$1.runtimeconfig.json"
    fi
    echo "$folder/$1.dll"
}
