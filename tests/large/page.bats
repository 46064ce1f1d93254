#!/usr/bin/env bats
# The page in both browsers: light and dark, wide and narrow, by mouse and by keys.

load ../helpers/common
load ../helpers/collect
load ../helpers/view

setup_file() { make_scenes shop before waits build heap; }

setup() {
    use_scenes
    export TMPDIR=$BATS_TEST_TMPDIR
}

in_every_look() {
    local theme width input
    for theme in '' --dark; do
        for width in '' --narrow; do
            for input in '' --keys; do
                # shellcheck disable=SC2086 # each is one word or none
                check_pages "$@" $theme $width $input || fail "with $theme $width $input"
            done
        done
    done
}

@test "Chromium" {
    need "${CHROMIUM:-chromium}"
    in_every_look
}

@test "Firefox" {
    need "${FIREFOX:-firefox-esr}"
    in_every_look --firefox
}
