#!/usr/bin/env bats
# The flight recorder: its window, its triggers, and snapshots.
# shellcheck disable=SC2016 # inner shells expand their own variables

load ../helpers/common
load ../helpers/collect
load ../helpers/limits

teardown() { limits_teardown; }

# Far below what a spike takes even on a crowded machine, and far above the quiet.
LINE=cpu=6

spawn_spiky() {
    spawn "${COLLECT_WITH[@]}" "$(workload spiky.c)" >spiky.out
    wait_until grep -q ready spiky.out
}

has_spiked() { (($(grep -c spiked spiky.out) >= $1)); }
has_saved() { (($(grep -c '^saved' "$COLLECT_LOG") >= $1)); }

# seconds_of NAME: from its first sample to its last.
seconds_of() {
    collect view "$1.trace.zip" --format script |
        awk 'match($0, / [0-9]+\.[0-9]+: /) { last = substr($0, RSTART) + 0; if (!first) first = last }
            END { print last - first }'
}

@test "a spike is saved whole, with the stretch before it, and the archive says what fired" {
    spawn_spiky
    start_recording t --pid "$PID" --keep 2s --trigger rss=1G --trigger "$LINE" --after 2500ms
    sleep 3 # to have more than it keeps
    local before=$EPOCHSECONDS
    kill -USR1 "$PID"
    await_recording
    was_saved
    fold t
    between "$(awk '/spiked/ { print $2 * 0.9 }' spiky.out)" "$(weight t.folded ';main;spike')" 2200
    between 3 "$(seconds_of t)" 5.5
    [ "$(verdict t .trigger.condition)" = "$LINE" ]
    between "$before" "$(date -d "$(verdict t .trigger.time)" +%s)" "$EPOCHSECONDS"
    contains "$(collect check t.trace.zip)" "$LINE"
    left_nothing
}

@test "a series saves once for each crossing, and hands each path over as text" {
    local name=$'a $(touch owned) \e' archive
    mkdir "${name%?}"
    spawn_spiky
    start_recording "${name%?}/t" --pid "$PID" --keep 1 --trigger rss=32M --trigger "$LINE" --after 0 \
        --repeat 2 --on-save 'printf "%s\n" >>handed'
    kill -USR1 "$PID"
    wait_until has_saved 1
    wait_until has_spiked 1
    kill -USR2 "$PID"
    await_recording
    was_saved
    [ "$(wc -l <handed)" = 2 ]
    while IFS= read -r archive; do
        [[ $archive == "$PWD/${name%?}"/t-20*.trace.zip ]]
        verdict "${archive%.trace.zip}" .trigger.condition
    done <handed >fired
    [ "$(<fired)" = "$LINE"$'\nrss=32M' ]
    [ ! -e owned ]
    left_nothing
}

@test "a target that is OOM-killed leaves its last seconds" {
    limit_memory 32
    spawn_spiky
    COLLECT_WITH=()
    start_recording t --pid "$PID" --trigger exit
    kill -USR1 "$PID"
    wait_until has_spiked 1
    kill -USR2 "$PID"
    await_recording
    was_saved
    [ "$(oom_kills)" = 1 ]
    [ "$(verdict t .trigger.condition)" = exit ]
    fold t
    between "$(awk '/spiked/ { print $2 * 0.9 }' spiky.out)" "$(weight t.folded ';main;spike')" 2200
}

@test "throttling fires" {
    limit_cpu 5
    spawn_inside "$(workload hot.c)" 1000
    COLLECT_WITH=()
    run -0 collect start t --pid "$PID" --trigger throttled=10 --after 0
    [ "$(verdict t .trigger.condition)" = throttled=10 ]
}

@test "a snapshot takes nothing from the recording, which runs on" {
    spawn "$(workload hot.c)" 1000
    start_recording t --pid "$PID"
    wait_for_cpu "$PID" 500
    run -0 collect snapshot --output early.trace.zip
    is_good early 10
    between 90 "$(verdict early .covered_percent)" 110
    run -0 collect snapshot t
    ls t-20*.trace.zip
    stop_recording
    between 95 "$(verdict t .covered_percent)" 105
    [ "$(verdict t .lost)" = 0 ]
    left_nothing
    run -1 collect snapshot t
    contains "$output" 'no recording named t is running'
}

@test "after kill -9, finish saves the window and no more" {
    spawn "$(workload hot.c)" 1000
    start_recording t --pid "$PID" --keep 1s
    wait_for_cpu "$PID" 2500
    kill -KILL -- "-$COLLECT_PID"
    wait_until has_no_members "$COLLECT_PID"
    run -0 collect finish t
    between 0.5 "$(seconds_of t)" 1.01
    between 95 "$(verdict t .named_percent)" 100
}

@test "a bad duration, count or trigger gets a message with an example" {
    local options example
    while IFS='|' read -r options example; do
        # shellcheck disable=SC2086 # several words
        run -2 collect start t $options
        contains "$output" "$example"
    done <<'END'
--keep 5minutes-or-so|30s
--keep 0|30s
--trigger cpu|cpu=80
--trigger cpu=high|cpu=80
--trigger rss=500|rss=2G
--trigger throttled=120|throttled=25
--trigger memory=1G|rss=2G
--trigger exit --repeat 0|forever
--trigger exit --after soon|30s
--keep 1m --repeat 2|--trigger cpu=80
END
}
