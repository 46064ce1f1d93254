# Records the objects of Allocate.cs and Allocate.java. Load it after common, runtimes, collect,
# calltree and memory.
# shellcheck disable=SC2119,SC2120 # the suites give the arguments

ROUNDS=1500

let_it_allocate() {
    touch go
    wait_until grep -qs '^done' said
}

# record_objects [OPTION]...: m.trace.zip, of the work of $PID.
record_objects() {
    start_recording m --force --memory --pid "$PID" "$@" && let_it_allocate && stop_recording INT
}

# has_object_split ARRAY_TYPE ORDER_TYPE [LOG]: the types are patterns, and the leaves.
has_object_split() {
    local counted
    counted=$(awk '/^done/ { print $2 }' "${3:-said}")
    fold m || return
    echo "arrays $(share m.folded "[Mm]ain.*;[^;]*makeArrays[^;]*;$1 ")%," \
        "orders $(share m.folded "[Mm]ain.*;[^;]*makeOrders[^;]*;$2 ")%, $(weight m.folded) of $counted bytes"
    between 67 "$(share m.folded "[Mm]ain.*;[^;]*makeArrays[^;]*;$1 ")" 83 &&
        between 17 "$(share m.folded "[Mm]ain.*;[^;]*makeOrders[^;]*;$2 ")" 33 &&
        near "$(weight m.folded)" "$counted" 10 && near "$(verdict m .memory.allocated_bytes)" "$counted" 10
}

has_dotnet_split() { has_object_split 'System.Byte\[\]' Order "$@"; }
has_java_split() { has_object_split 'byte\[\]' 'Allocate.Order' "$@"; }

# splits_on_dotnet VERSION
splits_on_dotnet() {
    on_dotnet "$1" Allocate.cs "$ROUNDS"
    start_waiting "${HOT[@]}"
    record_objects && has_dotnet_split &&
        grep -qF ';void [Allocate] Allocate::makeOrders(int32);Order ' m.folded
}

# spawn_allocating_jvm [JVM_OPTION]...
spawn_allocating_jvm() {
    java_command Allocate "$@"
    start_waiting "${JAVA[@]}" "$ROUNDS"
}

# has_no_flight_recording PID
has_no_flight_recording() {
    "$JDK/bin/jcmd" "$1" JFR.check | grep -q 'No available recordings'
}

# left_no_flight_files PID
left_no_flight_files() {
    [ -z "$(find /tmp/perfpipe-"$1"-* /tmp/*_"$1" . -name '*.jfr' 2>/dev/null)" ]
}

splits_on_jvm() {
    spawn_allocating_jvm "$@"
    record_objects && has_java_split && grep -qF ';void Allocate.makeOrders(int);' m.folded &&
        has_no_flight_recording "$PID" && left_no_flight_files "$PID" && [ "$(wc -l <said)" = 2 ]
}

# memory_runtime_cause: of m.trace.zip.
memory_runtime_cause() { verdict m '.problems[] | select(.code == "memory-runtime").cause'; }
