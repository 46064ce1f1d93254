#!/usr/bin/env bats
# The main job with the real perf, under dash.
# shellcheck disable=SC2034 # mainjob.bash reads these

load ../helpers/common
load ../helpers/collect
load ../helpers/mainjob

setup() {
    common_setup
    need perf dash
    COLLECT_WITH=(dash) EXPECTED=perf
    PERF=$(perfpick)
    export PERF
}

@test "Ctrl-C gives a C program's 75/25 split, by name" { ctrl_c_names_a_c_program; }
@test "Ctrl-C gives Node's 75/25 split, by name" { ctrl_c_names_node; }
@test "TERM and HUP end in a whole archive" { other_signals_save; }
@test "Ctrl-C pressed over and over ends in a whole archive" { more_ctrl_c_loses_nothing; }
@test "the target's exit ends in a whole archive" { the_targets_exit_saves; }

@test "no target covers a pid namespace, with what starts later" {
    # Snapshots of the whole machine would overflow the ring when that is busy.
    no_target_covers_a_pid_namespace --recorder perf --stacks fp
}

@test "with no target in a pid namespace, perf is passed over and nothing is lost" {
    no_target_covers_a_pid_namespace
    contains "$(<said)" 'outside this pid namespace'
    [ "$(verdict t '[.recorder, .lost] | @tsv')" = $'builtin\t0' ]
}
