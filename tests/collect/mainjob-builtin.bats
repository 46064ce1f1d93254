#!/usr/bin/env bats
# The main job on a machine with no perf, under busybox ash and with only busybox's commands.
# shellcheck disable=SC2034 # mainjob.bash reads these

load ../helpers/common
load ../helpers/collect
load ../helpers/mainjob

setup() {
    common_setup
    need busybox
    mkdir applets
    busybox --install -s applets
    # perfpick looks beyond PATH, but obeys this.
    export PERF=$PWD/no-perf
    COLLECT_WITH=(env "PATH=$PWD/applets" ash) EXPECTED=builtin
}

@test "Ctrl-C gives a C program's 75/25 split, by name" { ctrl_c_names_a_c_program; }
@test "Ctrl-C gives Node's 75/25 split, by name" { ctrl_c_names_node; }
@test "TERM and HUP end in a whole archive" { other_signals_save; }
@test "Ctrl-C pressed over and over ends in a whole archive" { more_ctrl_c_loses_nothing; }
@test "the target's exit ends in a whole archive" { the_targets_exit_saves; }
@test "no target covers a pid namespace, with what starts later" { no_target_covers_a_pid_namespace; }
