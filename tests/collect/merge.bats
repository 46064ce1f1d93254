#!/usr/bin/env bats
# collect merge: names for a trace that was recorded where its binaries were not.

load ../helpers/common
load ../helpers/collect
load ../helpers/container
load ../helpers/binaries

# Stock perf records ./app, which then exists only below image/.
setup() {
    common_setup
    need perf
    cp "$(workload hot.c)" app
    perf record -q -N --buildid-mmap -o perf.data -e cpu-clock:u -g -- ./app 0.3
    mkdir -p "image$PWD"
    mv app "image$PWD"
}

view_folded() { PERFPIPE_STORE=$PWD/other collect view "$1" --format folded >t.folded; }

@test "merge names a perf.data from a root, says how well, and is safe to repeat" {
    run -0 collect merge perf.data --root image
    [[ ${lines[0]} =~ ^merged\ perf.data:\ [0-4]\.[0-9]+%.*before,\ (9[5-9]|100)\.[0-9]+%\ after$ ]]
    rm -r image
    view_folded perf.data
    has_hot_names
    cp t.folded first.folded
    collect merge perf.data
    view_folded perf.data
    diff first.folded t.folded
    [ "$(perf script -i perf.data -G -F tid | wc -l)" = "$(weight t.folded)" ]
}

@test "a module that is still missing is listed, and another build at its path is not used" {
    local id
    id=$(build_id_of "image$PWD/app")
    cp "$(impostor)" app
    run -0 collect merge perf.data --output t.trace.zip
    contains "$output" 'still missing:'
    contains "$output" "$PWD/app  build-id $id"
    fold t
    has_no_hot_names
    run -0 collect merge t.trace.zip --root image
    lacks "$output" "$PWD/app"
    fold t
    has_hot_names
}

@test "a host's recording is merged against a container's pid, or inside the container" {
    need_containers
    container_start --root host --file "$(workload hot.c):/only/here" -- /only/here 600
    perf record -q -N -o "$CONTAINER_OUT/host.data" -e cpu-clock:u -g -p "$CONTAINER_PID" -- sleep 0.5
    kill -STOP "$CONTAINER_PID"
    collect merge "$CONTAINER_OUT/host.data" --pid "$CONTAINER_PID" --output t.trace.zip
    container_exec collect merge host.data
    container_delete
    fold t
    has_hot_names
    view_folded "$CONTAINER_OUT/host.data"
    has_hot_names
}

@test "ids alone are stamped under each of the option's spellings, wherever it stands" {
    cp "image$PWD/app" app
    perf record -q -N -B -o bare.data -e cpu-clock:u -g -- ./app 0.2
    local id arguments
    id=$(build_id_of app)
    for arguments in '--image-ids-only t.data' '/ImageIDsOnly t.data' 't.data -ImageIDsOnly'; do
        cp bare.data t.data
        # shellcheck disable=SC2086 # two words
        run -0 collect merge $arguments
        contains "$output" 'build-ids only'
        contains "$(perf script -i t.data --show-mmap-events -G)" "$id"
    done
    rm app
    view_folded t.data
    has_no_hot_names
    collect view t.data --symbols image --format folded >t.folded
    has_hot_names
}

@test "a merge that fails or is killed leaves the trace as it was" {
    collect merge perf.data --output t.trace.zip
    cp t.trace.zip before.zip
    run -1 collect merge t.trace.zip --root nowhere
    contains "$output" "'nowhere'"
    run ! bash -c 'ulimit -f 4; collect merge t.trace.zip --root image'
    lacks "$output" merged
    cmp t.trace.zip before.zip
    local delay
    for delay in 0.02 0.05 0.1 0.2; do
        TMPDIR=$PWD timeout -s KILL "$delay" collect merge t.trace.zip --root image || true
        unzip -tq t.trace.zip
    done
}
