#!/usr/bin/env bats
# Targets by name, and the names of containers.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034 # inner shells; the helpers read these

load ../helpers/common
load ../helpers/collect
load ../helpers/groups
load ../helpers/names

@test "a process is found by its program, script, jar, class or dll, and not by other arguments" {
    pretend pager -f orders.jar app.py
    pretend java -Xmx1g --add-opens a/b=C -jar lib/orders.jar serve
    is_found_as java orders.jar lib/orders.jar orders
    pretend java -cp shop.jar:lib/log.jar com.shop.Main
    is_found_as shop.jar com.shop.Main Main
    pretend python3.11 -W ignore -u /srv/app.py
    is_found_as python3.11 app.py /srv/app.py app
    pretend dotnet exec --depsfile x.json 'My Api.dll'
    is_found_as 'My Api.dll'
    pretend a-name-of-more-than-15-characters
    is_found_as a-name-of-more-than-15-characters a-name-of-more-
    serve bash -c 'exec -a "postgres: checkpointer" ./idle'
    wait_until grep -qx idle "/proc/$SERVICE/comm"
    is_found_as postgres 'postgres: checkpointer'
    pretend node -e tool.js
    run -1 inside proctarget --process tool.js
    run -1 inside proctarget --process serve
}

@test "a name that nothing has gets the nearest ones, and collect never matches itself" {
    pretend java -jar orders-1.4.jar
    run -1 inside collect start t --process ordres.jar
    contains "$output" "cannot find a process named 'ordres.jar'"
    contains "$output" "the nearest names are 'orders-1.4.jar'"
    local name
    for name in collect sh proctarget; do
        run -1 inside collect start t --process "$name" --duration 1
        contains "$output" 'cannot find a process'
    done
    run -1 inside collect start t --process collect --duration 1 --detach
    run -2 inside collect start t --process , --duration 1
    run -2 inside collect start t --process java --pid 1
}

@test "a restarted process is picked up by builtin, from its start" {
    is_picked_up --event cpu-clock
    between 85 "$(verdict t .covered_percent)" 130
}

@test "containers are found by the names that their engines keep" {
    local id=() i
    for i in 0 1 2 3 4 5; do
        id[i]=$(new_id)
        make_container "cri-containerd-${id[i]}.scope" sleep 600
    done
    docker_names "${id[0]}" db
    engine_file /var/lib/containers/storage/overlay-containers/containers.json \
        "[{\"id\": \"${id[1]}\", \"names\": [\"cache\"]}]"
    engine_file "/run/containerd/io.containerd.runtime.v2.task/k8s.io/${id[2]}/config.json" \
        '{"annotations": {"io.kubernetes.cri.sandbox-namespace": "shop",
          "io.kubernetes.cri.sandbox-name": "api-1", "io.kubernetes.cri.container-name": "app"}}'
    engine_file "/var/log/containers/api-1_shop_proxy-${id[3]}.log" ''
    engine_file "/run/containers/storage/overlay-containers/${id[4]}/userdata/config.json" \
        '{"annotations": {"io.kubernetes.pod.namespace": "shop", "io.kubernetes.pod.name": "api-2",
          "io.kubernetes.container.name": "app"}}'
    engine_file "/var/lib/docker/containers/${id[5]}/config.v2.json" '{"Name": [broken'
    ids() { inside proctarget --container "$1" --ids | tr , '\n' | sort | xargs; }
    sorted() { printf '%s\n' "$@" | sort | xargs; }
    [ "$(ids db)" = "${id[0]}" ]
    [ "$(ids "cache,db,${id[0]:0:12}")" = "$(sorted "${id[@]:0:2}")" ]
    [ "$(ids api-1)" = "$(sorted "${id[@]:2:2}")" ]
    [ "$(ids proxy)" = "${id[3]}" ]
    [ "$(ids shop/api-2/app)" = "${id[4]}" ]
    [ "$(ids sleep)" = "${id[5]}" ]
    run -1 inside proctarget --container app
    contains "$output" "shop/api-2/app (${id[4]:0:12})"
    run -1 inside proctarget --container chache
    contains "$output" "the nearest names are 'cache'"
}

@test "with no target it ends by saying who was hottest, and a name stays text" {
    local id
    id=$(new_id)
    make_container "docker-$id.scope" ./worker 600
    docker_names "$id" 'web\\u001b[2J'
    serve sh -c 'exec bash -c "while :; do sleep 0.05; done"'
    start_recording t --event cpu-clock
    wait_for_cpu "$(pgrep -x --ns "$INIT" --nslist pid worker)" 600
    stop_inside
    [[ ${COLLECT_SAID##*$'\n'} == "hottest: container web [2J (${id:0:12}) with "*'process worker ('* ]] ||
        fail "$COLLECT_SAID"
    collect view t.trace.zip --group container --brief | head -n 1 | grep -F "web [2J (${id:0:12})"
    fold t --container 'web [2J'
    between 95 "$(share t.folded '^worker;')" 100
}

@test "pmustat --containers counts each container, and all of one that starts later" {
    local early late
    early=$(new_id) late=$(new_id)
    docker_names "$late" late
    make_container "docker-$early.scope" sleep 600
    spawn "${IN_GROUP[@]}" "${ENTER[@]}" pmustat --containers --event task-clock --interval 100 >counts.csv
    local counter=$PID
    wait_until grep -q "sleep (${early:0:12})" counts.csv
    make_container "docker-$late.scope" ./worker 0.8
    wait_until is_gone "$SERVICE"
    wait_until counts_are_over late
    kill -INT "$(pgrep -P "$counter")"
    wait "$counter"
    local used
    used=$(GROUP=$GROUP/docker-$late.scope group_ms)
    between $((used * 85 / 100)) "$(counted_ms "late (${late:0:12})")" $((used * 125 / 100))
    between 0 "$(counted_ms sleep)" 5
}
