#!/usr/bin/env bats
# Finds the hot one among twenty real containers, and services by their jar and their script.

load ../helpers/common
load ../helpers/collect
load ../helpers/groups
load ../helpers/container

teardown() {
    containers_teardown
    common_teardown
    groups_teardown
}

used_ms() { GROUP=$1 group_ms; }

# start_in_group OPTION...: a container whose cgroup is below the test's.
start_in_group() {
    container_bundle "$@"
    local config=$CONTAINER_BUNDLE/config.json
    jq --arg group "/${GROUP##*/}/docker-$CONTAINER.scope" '.linux.cgroupsPath = $group' "$config" >config.json
    mv config.json "$config"
    "${RUNC[@]}" run -d -b "$CONTAINER_BUNDLE" "$CONTAINER" </dev/null &>>runc.log 3>&- 4>&-
    FOLDER=$GROUP/docker-$CONTAINER.scope
}

is_near() { between $(($2 * 95 / 100)) "$1" $(($2 * 105 / 100)); }

@test "among 20 containers, the hot one that starts late is found, with its cgroup's CPU time" {
    need_containers
    own_group
    local hot
    hot=$(workload hot.c -static -fno-omit-frame-pointer)
    for _ in $(seq 18); do start_in_group -- sleep 600; done
    # shellcheck disable=SC2016 # for the container's shell
    start_in_group --file "$hot:/warm" -- sh -c 'mkfifo go; read -r _ <go; /warm 1; : >over; sleep 600'
    local warm=$CONTAINER warm_folder=$FOLDER warm_out=$CONTAINER_OUT before
    wait_until test -p "$warm_out/go"

    spawn pmustat --cgroup "$GROUP" --containers --event task-clock --interval 200 >counts.csv
    local counter=$PID
    wait_until test -s counts.csv
    spawn collect top --cgroup "$GROUP" >tables
    local top=$PID
    wait_until test -s tables
    start_recording t --cgroup "$GROUP" --event cpu-clock
    before=$(used_ms "$warm_folder")
    echo >"$warm_out/go"
    start_in_group --file "$hot:/blaze" -- /blaze 600
    wait_until test -e "$warm_out/over"
    GROUP=$FOLDER wait_for_group 3000
    container_kill STOP
    stop_recording
    kill -INT "$counter" "$top"
    wait "$counter" "$top"

    local name truth counted sampled shown
    fold t --group container
    for name in "${CONTAINER:0:12}:$(used_ms "$FOLDER")" "${warm:0:12}:$(($(used_ms "$warm_folder") - before))"; do
        truth=${name#*:} name=${name%:*}
        counted=$(awk -F , -v id="$name" 'index($2, id) { sum += $5 } END { print sum }' counts.csv)
        sampled=$(weight t.folded "$name")
        shown=$(awk -v id="($name)" 'NF == 4 && $4 == id { last = $2 } END { print last * 1000 }' tables)
        echo "# cgroup $truth ms, pmustat $counted ms, samples $sampled, top $shown ms" >&3
        is_near "$shown" "$truth"
        is_near "$counted" "$truth"
        is_near "$sampled" "$truth"
    done
    [ "$(tail -n 20 counts.csv | cut -d , -f 2 | sort -u | wc -l)" = 20 ]
    collect view t.trace.zip --group container --brief | head -n 1 | grep -F "blaze (${CONTAINER:0:12})"
    grep -A 1 ' container$' tables | grep -F blaze >/dev/null
    [ "$(proctarget --container blaze --ids)" = "$CONTAINER" ]
}

# restart_is_followed NAME LEAF COMMAND...: inside a container, so that no other process can match.
restart_is_followed() {
    need_containers
    container_start --root host --cap-add PERFMON --mount "$PWD:/app"
    container_spawn "${@:3}"
    local service=$INNER_PID
    wait_for_cpu "$service" 1000
    container_spawn collect start t --process "$1" 2>said
    local driver=$INNER_PID waiter=$PID
    wait_until grep -q '^recording' said
    wait_for_cpu "$service" 1000
    kill -KILL "$service"
    container_spawn "${@:3}"
    wait_for_cpu "$INNER_PID" 4000
    kill -INT "$driver"
    wait "$waiter" || fail "$(<said)"
    cp "$CONTAINER_OUT/t.trace.zip" .
    [ "$(verdict t '.processes | length')" = 2 ]
    local pid
    for pid in $(verdict t '.processes[].pid'); do
        fold t --process "$pid"
        between 50 "$(share t.folded "$2")" 100 || fail "pid $pid: $(<said)"
    done
    between 90 "$(verdict t .covered_percent)" 110
}

@test "a Java service is found by its jar, and again after a restart" {
    need java javac jar
    javac -d classes "$ROOT/tests/workloads/Hot.java"
    jar --create --file orders.jar --main-class Hot -C classes .
    restart_is_followed orders.jar 'Hot.*hot' java -Xmx64m -jar /app/orders.jar 600
}

@test "a Python service is found by its script, and again after a restart" {
    need /usr/bin/python3
    cp "$ROOT/tests/workloads/hot.py" orders.py
    restart_is_followed orders.py 'PyEval|py::' /usr/bin/python3 -u /app/orders.py 600
}
