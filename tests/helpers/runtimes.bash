# The managed runtimes that come from conda-forge.

export DOTNET_ROOT=$TEST_CACHE/dotnet/lib/dotnet
export DOTNET=$DOTNET_ROOT/dotnet PYTHON=$TEST_CACHE/python/bin/python3
export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_CLI_TELEMETRY_OPTOUT=1

need_dotnet() { [ -x "$DOTNET" ] || lacking "the .NET SDK is not installed"; }
need_python() { [ -x "$PYTHON" ] || lacking "Python 3.13 is not installed"; }

# cached KIND SOURCE BUILDER: prints a folder that `BUILDER SOURCE FOLDER` filled, in this run or
# an earlier one. Suites that run side by side see all of it or none.
cached() {
    local source=$ROOT/tests/workloads/$2 folder draft
    folder=$TEST_CACHE/$1-workloads/$(cksum <"$source" | tr -d ' ')
    if [ ! -d "$folder" ]; then
        draft=$folder.$BASHPID
        mkdir -p "$draft" && "$3" "$source" "$draft" >&2 || return
        mv -T "$draft" "$folder" 2>/dev/null || rm -r "$draft"
    fi
    echo "$folder"
}

build_dotnet() {
    local name references=() file
    name=$(basename "$1" .cs)
    for file in "$DOTNET_ROOT"/packs/Microsoft.NETCore.App.Ref/*/ref/net*/*.dll; do
        references+=("-r:$file")
    done
    "$DOTNET" "$DOTNET_ROOT"/sdk/*/Roslyn/bincore/csc.dll -nologo -optimize \
        "${references[@]}" "-out:$2/$name.dll" "$1" &&
        cp "$ROOT/tests/workloads/runtimeconfig.json" "$2/$name.runtimeconfig.json"
}

# dotnet_workload NAME: builds tests/workloads/NAME.cs, and prints the path of its dll.
dotnet_workload() {
    local folder
    folder=$(cached dotnet "$1.cs" build_dotnet) && echo "$folder/$1.dll"
}
