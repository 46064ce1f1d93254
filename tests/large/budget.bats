#!/usr/bin/env bats
# Every runtime and recorder, from half of a limit up to nearly all of it.

load ../helpers/common
load ../helpers/collect
load ../helpers/runtimes
load ../helpers/limits

teardown() { limits_teardown; }

RECORDERS=(builtin perf ptrace)

# sweep RUNTIME
sweep() {
    local limit held recorder
    for limit in 128 512; do
        for held in $((limit / 2)) $((limit - 24)) $((limit - 19)) $((limit - 12)) $((limit * 98 / 100)); do
            limit_memory "$limit"
            make_tmpfs
            spawn_ballast "$1" "$held"
            for recorder in "${RECORDERS[@]}"; do
                try_recording 'has_run_since NOW 500' --recorder "$recorder" --output tmpfs/t.trace.zip
                echo "# $1, $held of $limit MB, $recorder: status $COLLECT_STATUS" >&3
                saved_or_named_the_limit
                ((limit - held < 24)) || was_saved
                rm -f tmpfs/t.trace.zip
            done
            limits_teardown
        done
    done
}

# grow RUNTIME: by 5 MB a second, up to 95%.
grow() {
    local limit recorder
    for limit in 128 512; do
        for recorder in "${RECORDERS[@]}"; do
            limit_memory "$limit"
            make_tmpfs
            spawn_ballast "$1" $((limit - 40)) $((limit * 95 / 100))
            try_recording 'has_said grown' --recorder "$recorder" --output tmpfs/t.trace.zip
            wait_until has_said grown
            is_unharmed
            was_saved
            limits_teardown
        done
    done
}

@test "C is never killed" { sweep c; }
@test "Node is never killed" { sweep node; }
@test "Java is never killed" { sweep java; }
@test ".NET is never killed" { sweep dotnet; }
@test "C grows unharmed" { grow c; }
@test "Node grows unharmed" { grow node; }
@test "Java grows unharmed" { grow java; }
@test ".NET grows unharmed" { grow dotnet; }

@test "from 30 spare pids down to 0, it saves or names pids.max, within seconds" {
    local spare recorder began
    for spare in {30..0}; do
        recorder=${RECORDERS[spare % 3]} began=$SECONDS
        record_with_spare_pids "$spare" --recorder "$recorder"
        echo "# $spare spare, $recorder: status $COLLECT_STATUS after $((SECONDS - began)) s" >&3
        ((spare < 17)) || was_saved
    done
}
