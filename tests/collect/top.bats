#!/usr/bin/env bats
# collect top: plain tables, and the screen on a real pseudo-terminal, which tmux provides.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034 # inner shells; the helpers read these

load ../helpers/common
load ../helpers/collect
load ../helpers/groups
load ../helpers/top

@test "off a terminal it prints plain tables, whose times agree with the cgroups'" {
    own_group
    local id=$((RANDOM + 100000))0000000000000000000000000000000000000000000000000000000000
    local parent=$GROUP container=$GROUP/docker-$id.scope
    mkdir "$container"
    OWN_GROUPS=("$container" "$parent")
    spawn collect top --cgroup "$parent" >tables 2>said
    local top=$PID
    wait_until tables_reach 1
    spawn "${ENTER_GROUP[@]}" "$container" "$(workload hot.c)" 1.5
    wait_until is_gone "$PID"
    kill -INT -- "-$top"
    wait "$top" || fail "$(<said)"
    local used total
    used=$(GROUP=$container group_ms)
    total=$(awk -v id="(${id:0:12})" 'NF == 4 && $4 == id { last = $2 } END { print last * 1000 }' tables)
    between $((used * 85 / 100)) "$total" $((used * 125 / 100)) || fail "$(<tables)"
    grep -Eq '%  +[0-9.]+%  hot +hot_a$' tables
    lacks "$(<tables)" $'\e'
    has_no_members "$top"
    [ -z "$(ls tmp)" ]
}

@test "on a terminal it narrows, finds, resizes and saves, and a name stays text" {
    spawn_pair
    open_top --pid "$PID" --stacks fp --rate 200
    await shows 'odd\?\[2Jname'
    await shows 'hot_a'
    press / f i r s t Enter
    await hides 'odd\?'
    press Enter
    await shows "^only first \($FIRST\)"
    press Escape
    await hides '/first'
    hides 'odd\?'
    press BSpace
    await shows 'odd\?'

    terminal resize-window -x 44 -y 12
    await has_line 12 '^q quit'
    await has_line 1 'CPU sampled'
    terminal resize-window -x 100 -y 40
    await has_line 40 'space pause$'

    press s
    await shows '^saved .*top-[0-9-]*\.trace\.zip'
    press q
    is_left_as_found
    mv top-*.trace.zip t.trace.zip
    fold t
    between 1 "$(share t.folded '^first;.*hot_[ab]')" 100
}

@test "what only collect start can do is refused" {
    run -2 collect top --pid $$ --off-cpu
    contains "$output" "'--off-cpu' is for 'collect start'"
    run -2 collect top --pid $$ --duration soon
    contains "$output" 500ms
}
