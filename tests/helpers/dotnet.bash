# Workloads on any version of .NET. Load it after common, runtimes, collect, calltree and jit.
# shellcheck disable=SC2034 # the suites read these

# dotnet_root VERSION: "sdk" is the newest, and any other is a folder of a package list.
dotnet_root() {
    if [ "$1" = sdk ]; then echo "$DOTNET_ROOT"; else echo "$TEST_CACHE/dotnet-$1/lib/dotnet"; fi
}

# Compiles against the assemblies of FRAMEWORK, since only the newest has reference assemblies.
# NAME.sh prints its source.
build_for_framework() {
    local name=${1##*/} source=$1 files=("$FRAMEWORK"/System*.dll "${EXTRA_REFERENCES[@]}")
    name=${name%.*}
    [[ $1 == *.cs ]] || { source=$2/$name.cs && sh "$1" >"$source"; } || return
    "$DOTNET" "$DOTNET_ROOT"/sdk/*/Roslyn/bincore/csc.dll -nologo -optimize \
        "${files[@]/#/-r:}" "-out:$2/$name.dll" "$source" || return
    ((${#EXTRA_REFERENCES[@]} == 0)) || cp "${EXTRA_REFERENCES[@]}" "$2"
    jq --arg version "${FRAMEWORK##*/}" '.runtimeOptions | del(.tfm) | .framework.version = $version |
        {runtimeOptions: .}' "$ROOT/tests/workloads/runtimeconfig.json" >"$2/$name.runtimeconfig.json"
}

# on_dotnet VERSION SOURCE [ARG]...: sets HOT to the command line that runs it there, and FRAMEWORK.
on_dotnet() {
    local root folder
    need_dotnet
    root=$(dotnet_root "$1")
    [ -x "$root/dotnet" ] || lacking ".NET $1 is not installed"
    FRAMEWORK=$(echo "$root"/shared/Microsoft.NETCore.App/*)
    folder=$(cached "dotnet-${FRAMEWORK##*/}" "$2" build_for_framework) || return
    # Its random numbers come from an OpenSSL that only its own folder has.
    [ "$1" != 3.1 ] || export LD_LIBRARY_PATH=$BATS_TEST_TMPDIR/openssl
    [ "$1" != 3.1 ] || { mkdir -p "$LD_LIBRARY_PATH" && ln -sf "$root"/../lib{ssl,crypto}.so.1.1 "$LD_LIBRARY_PATH"; }
    HOT=("$root/dotnet" "$folder/${2%.*}.dll" "${@:3}")
}

# publish_tree self-contained|single-file: sets HOT to Tree with a runtime of its own, in ./app.
publish_tree() {
    local host=apphost folder=app publish library=("$DOTNET_ROOT"/sdk/*/Microsoft.NET.HostModel.dll)
    local EXTRA_REFERENCES=("${library[@]}")
    on_dotnet sdk Publish.cs || return
    publish=("${HOT[@]}") EXTRA_REFERENCES=()
    on_dotnet sdk Tree.cs || return
    [ "$1" = self-contained ] || host=singlefilehost folder=parts
    mkdir -p app "$folder"
    cp "${HOT[1]}" "$FRAMEWORK"/*.dll "$folder"
    echo '{"runtimeOptions": {}}' >"$folder/Tree.runtimeconfig.json"
    publish+=("$DOTNET_ROOT"/packs/Microsoft.NETCore.App.Host.*/*/runtimes/*/native/"$host" "$folder" Tree)
    if [ "$1" = self-contained ]; then
        cp "$FRAMEWORK"/*.so "$DOTNET_ROOT"/host/fxr/*/libhostfxr.so app
    else
        publish+=("$PWD/app")
    fi
    "${publish[@]}" && mv app/Tree app/service
    HOT=("$PWD/app/service" 120)
}

# tree_is_right NAME POINTS [VIEW_OPTION]...: of all its managed frames, and the split of 70 to 30.
tree_is_right() {
    call_paths "$1" '::([^(]+)\(' "${@:3}" || return
    echo "$(share "$1.paths" '^Main;Serve;(Large|Small);Leaf ')% exact of $(weight "$1.paths")," \
        "Large $(share "$1.paths" Large)%"
    has_call_tree "$1" "$2" 'Main;Serve;Large;Leaf=70' 'Main;Serve;Small;Leaf=30'
}

# keeps_counting FILE: the number on its last line rises.
keeps_counting() {
    local before
    before=$(tail -n 1 "$1")
    WAIT_LIMIT=30 wait_until counts_past "$1" "${before:-0}"
}

counts_past() { (($(tail -n 1 "$1") + 0 > $2)); }

# survives_recordings COUNT: of Dispatch on .NET 10.0.0, each with its methods named. The runtime's
# own threads, such as the one that lists them, have names that begin with a dot.
survives_recordings() {
    local round
    on_dotnet 10.0.0 Dispatch.sh
    warm_up "${HOT[@]}" >rounds
    for ((round = 0; round < $1; round++)); do
        record_pid t "$PID" 700 --force && keeps_counting rounds && fold t || return
        between 50 "$(share t.folded '\[Dispatch\] Dispatch::Work\(\)' '^[^.]')" 100 ||
            fail "$COLLECT_SAID" || return
        grep -q 'Dispatch::Round' t.folded || fail "no new method has a name" || return
        left_no_logs "$PID" || return
    done
}

method_lister() {
    library_workload listmethods.c
}

# spells_as_its_map VERSION: the runtime's own perf map is the oracle for the names from its events.
spells_as_its_map() {
    local lister target
    lister=$(method_lister)
    on_dotnet "$1" Names.cs
    COMPlus_PerfMapEnabled=1 DOTNET_PerfMapStubGranularity=2 spawn "${HOT[@]}" >said
    target=$PID
    wait_until grep -q first said
    spawn "$lister" "$target" >listed
    wait_until grep -qx listed listed
    touch go
    wait_until grep -q second said
    # The runtime garbles such a name in its map. Of a type in a dynamic method's signature, events
    # give only the address. ReadyToRun code is in the jitdump alone.
    {
        cut -d ' ' -f 3- "/tmp/perf-$target.map"
        [ ! -e "/tmp/jit-$target.dump" ] || tr '\0' '\n' <"/tmp/jit-$target.dump" | grep -a ')\[PreJIT\]$'
    } | LC_ALL=C grep -avP '[^ -~]|stub ?<|/\* MT: |IL_STUB' | grep :: | without_tiers >theirs
    kill "$PID" && wait "$PID" || return
    grep -qF 'Names::Döner()' listed || fail "a name that is not ASCII was lost" || return
    cut -d ' ' -f 4- listed | without_tiers >ours
    comm -23 theirs ours >lacking
    echo "$(wc -l <lacking) of $(wc -l <theirs) names are lacking"
    between 100 "$(wc -l <theirs)" 100000 && { [ ! -s lacking ] || fail "$(head lacking)"; }
}

without_tiers() { sed 's/)\[[A-Za-z0-9]*\]$/)/' | sort -u; }

# names_nothing_wrongly VERSION FRAMES: records Unloading for at least that many frames of generated
# code, and kills it. A method's name says which thread runs it.
names_nothing_wrongly() {
    local thread named=0
    on_dotnet "$1" Unloading.cs 600
    warm_up "${HOT[@]}" >said
    start_recording t --pid "$PID" --rate 25000 --stacks fp
    wait_for_cpu "$PID" $(($2 / 11))
    sleep 1 # more than the end that a kill leaves unnamed
    kill -KILL "$PID"
    await_recording && was_saved && fold t || return
    for thread in 0 1 2 3; do
        named=$((named + $(weight t.folded "^w$thread;.*gen_${thread}_")))
    done
    echo "$named of $(weight t.folded '::gen_[0-3]_') right, in $(weight t.folded) samples"
    [ "$named" = "$(weight t.folded '::gen_[0-3]_')" ] ||
        fail "$(grep -vE '^w(.);.*gen_\1_' t.folded | grep ::gen_)" || return
    contains "$(verdict t '.problems[].cause')" 'it unloads assemblies' || return
    # 3.1 has only lists, and is asked for none.
    [ "$1" != 3.1 ] || return 0
    between "$2" "$named" 1000000000 && grep -q gen_0_ t.folded && grep -q gen_2_ t.folded
}

# survives_unloading VERSION ROUNDS: left to itself, about one listing in ten would crash it.
survives_unloading() {
    local round target
    on_dotnet "$1" Unloading.cs 600
    warm_up "${HOT[@]}" >said
    target=$PID
    for ((round = 0; round < $2; round++)); do
        record_pid t "$target" 100 --force
        contains "$(verdict t '.problems[].cause')" 'it unloads assemblies'
    done
    run -0 dotnetrec --pid "$target" --duration 200ms --folder .
    contains "$output" 'will end with no list of its methods'
    run -1 jitwake "$target"
    left_no_logs "$target"
    wait_for_cpu "$target" 100
}
