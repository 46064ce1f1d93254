# What is asked of HotSpot's reader, of whichever JDK. Load it after common, runtimes, collect, jit
# and calltree.

JDK=$(dirname "$(dirname "$(realpath "$(command -v javac || echo /usr/bin/javac)")")")

# use_jdk VERSION: conda-forge's, in place of the system's.
use_jdk() {
    JDK=$TEST_CACHE/jdk$1
    [ -x "$JDK/bin/java" ] || lacking "JDK $1 is not installed"
}

build_for_java_8() { javac --release 8 -nowarn -d "$2" "$1"; }

# java_command CLASS [JVM_OPTION]...: sets JAVA to the command that runs that workload.
java_command() {
    need javac jq
    JAVA=("$JDK/bin/java" "${@:2}" -cp "$(cached java8 "$1.java" build_for_java_8)" "$1")
}

# spawn_tree SHAPE [JVM_OPTION]...
spawn_tree() {
    java_command Tree "${@:2}"
    spawn_ready "${JAVA[@]}" "$1" 600
}

# The methods of Tree on its main thread, which has the launcher's name.
tree_paths() { THREADS='^java$' call_paths "$1" ' Tree[.$]([A-Za-z]+)[.(]' "${@:2}"; }

# has_split NAME POINTS
has_split() {
    tree_paths "$1" && has_call_tree "$1" "$2" 'main;split;left;spin=75' 'main;split;right;spin=25'
}

is_named_and_whole() {
    between 97 "$(verdict "$1" .whole_stack_percent)" 100 &&
        between 97 "$(verdict "$1" .named_percent)" 100
}

# It was neither signalled, which would start its attach listener or dump its threads, nor asked.
was_left_alone() {
    ! grep -qs 'Attach Listener' "/proc/$1"/task/*/comm || fail "it was attached to" || return
    [ "$(<said)" = ready ] && [ ! -e "/tmp/.java_pid$1" ] && left_no_logs "$1"
}

check_split() {
    spawn_tree split "${@:2}"
    record_pid t "$PID" "$1"
    has_split t 3
    is_named_and_whole t
    has_no_jit_problems t
    was_left_alone "$PID"
}

has_calls() {
    tree_paths t
    has_call_tree t 0 'main;calls(;dispatch(;Step[A-D])?)?'
    between 10 "$(share t.paths ';Step')" 100
    is_named_and_whole t
}

check_stubs() {
    spawn_tree stubs "${@:2}"
    record_pid t "$PID" "$1"
    has_stubs
}

has_stubs() {
    tree_paths t
    has_call_tree t 0 'main;stubs(;copy|;checksum|;deflate|;clock)?'
    between 90 "$(share t.folded 'Tree\.deflate.*Deflater\.deflateBytes.*;Java_java_util_zip' \
        ';Java_java_util_zip_Deflater_deflate')" 100
    between 97 "$(verdict t .whole_stack_percent)" 100
}

# check_waits [OPTION]...: its sleep has its callers, from the JVM's own code up.
check_waits() {
    spawn_tree waits
    start_recording t --pid "$PID" "$@"
    wait_for_cpu "$PID" 30
    stop_recording
    tree_paths t
    # The launcher's own thread has the same name, and waits in native code.
    grep -v JLI_Launch t.folded >main.folded
    between 97 "$(share main.folded '^java;.*Tree\.main' '^java;')" 100
    sed -i '/^- /d' t.paths
    has_call_tree t 0 'main;waits(;nap|;spin)?'
    between 97 "$(share t.folded 'Tree\.nap.*Thread\.sleep.*;JVM_Sleep' 'Tree\.nap')" 100
}

# check_container UID
check_container() {
    need_containers
    java_command Tree
    record_in_default_container t "$1" 6000 "${JAVA[@]}" split 600
    [ "$(verdict t .recorder)" = ptrace ]
    has_split t 6
    [ "$(<"$CONTAINER_LOG")" = ready ]
}

# check_deep CPU_MS [JVM_OPTION]...: 1,500 frames are more than any snapshot holds. Each
# time that they are compiled anew, their stacks are cut for up to a tenth of a second.
check_deep() {
    spawn_tree deep "${@:2}"
    record_pid t "$PID" "$1"
    tree_paths t
    awk '{ line = $0; print (gsub(/;deep/, "") == 1500 && sub(/;spin/, ";ALL") ? $0 : line) }' t.paths >t.short
    mv t.short t.paths
    between 90 "$(share t.paths '^main;ALL ')" 100
    [ "$(weight t.paths '^main;.*;spin ')" = 0 ]
}

# spawn_javac SECONDS [JVM_OPTION]...: it compiles the workloads over and over.
spawn_javac() {
    java_command Compile "${@:2}"
    spawn_ready "${JAVA[@]}" "$1" -nowarn -d . "$ROOT"/tests/workloads/{Tree,Churn,Compile,Hot}.java
}

# check_churn FRAMES [JVM_OPTION]...: at least that many frames are judged, in one or more rounds.
check_churn() {
    local frames=0 named generated wrong
    java_command Churn "${@:2}"
    spawn_ready "${JAVA[@]}" 1500 60
    while ((frames < $1)); do
        record_pid t "$PID" $(($1 < 20000 ? 2000 : 10000)) --force --rate 2000
        fold t
        read -r named generated wrong < <(awk -f "$ROOT/tests/helpers/churn.awk" t.folded)
        echo "$named frames, $generated stacks in generated classes, $wrong wrong"
        ((wrong == 0 && generated > 0))
        frames=$((frames + named))
    done
}
