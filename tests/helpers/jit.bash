# For the suites on JIT code. Load it after common and runtimes.

# fixture stream|dump [ARG]: see tests/workloads/jitfixture.c.
fixture() { "$(workload jitfixture.c)" "$@"; }

# names_in FILE: the name of each sample, in time order, as stock perf reads it.
names_in() {
    perf --buildid-dir "$PERFPIPE_STORE" script -i - -F ip,sym <"$1" | awk '{ print $2 }' | xargs
}

build_java() { javac -d "$2" "$1"; }

# java_hot: prints the folder that holds Hot.class.
java_hot() { cached java Hot.java build_java; }

# Each sets HOT to the command line of a workload that runs for two minutes.
# shellcheck disable=SC2034 # the suites read it
hot_dotnet() {
    need_dotnet
    HOT=("$DOTNET" "$(dotnet_workload "${1-Hot}")" 120)
}

# shellcheck disable=SC2034
hot_java() {
    need java javac
    HOT=(java "$@" -XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,Hot::*'
        -cp "$(java_hot)" Hot 120)
}

# warm_up COMMAND...: spawns it, and returns once it is well under way. Sets PID.
warm_up() {
    spawn "$@"
    wait_until has_used_ms "$PID" "${WARM_MS-400}"
}

# logs_of PID [ROOT]: the logs and the files of ours that it has in /tmp.
logs_of() {
    find "${2-}/tmp" -maxdepth 1 \( -name "perf-$1.map" -o -name "jit-$1.dump" \
        -o -name "perfinfo-$1.map" -o -name ".perfpipe-$1-*" -o -name ".attach_pid$1" \)
}

has_no_logs() { [ -z "$(logs_of "$@")" ]; }
left_no_logs() { has_no_logs "$@" || fail "left behind: $(logs_of "$@")"; }

is_logging() { grep -q "jit-$1.dump" "/proc/$1/maps"; }

# jit_problems NAME: the verdict's problems with JIT code, a line each.
jit_problems() {
    verdict "$1" '.problems[] | select(.code | startswith("jit")) | "\(.code): \(.cause): \(.fix)"'
}

has_no_jit_problems() { [ -z "$(jit_problems "$1")" ] || fail "$(jit_problems "$1")"; }

# jit_is_named NAME: 95% of the samples have a name, but for those in .NET's stripped libraries.
jit_is_named() {
    between 95 "$(verdict "$1" '.named_percent +
        ([.unnamed_modules[] | select(.module | test("/lib(coreclr|clrjit).so$")).percent] | add)')" 101
}

# none_misnamed FOLDED_FILE: JitHeavy's threads have named methods, and none of another thread's.
none_misnamed() {
    grep -q gen_ "$1" || fail "no generated method has a name" || return
    ! grep -E '^w(0;.*gen_[^0]|1;.*gen_[^1]|2;.*gen_[^2]|3;.*gen_[^3])_' "$1" || fail "misnamed"
}

# A killed runtime leaves its sockets and logs.
remove_runtime_files() {
    local pid
    for pid in "${SPAWNED[@]}"; do
        rm -rf "/tmp/perf-$pid.map" "/tmp/jit-$pid.dump" "/tmp/.java_pid$pid" \
            /tmp/{.perfpipe,dotnet-diagnostic,clr-debug-pipe}-"$pid"-* /tmp/hsperfdata_*/"$pid"
    done
}

teardown() {
    [ "$(type -t containers_teardown)" != function ] || containers_teardown
    common_teardown
    remove_runtime_files
}
