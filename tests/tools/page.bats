#!/usr/bin/env bats
# The flame graph page, in real headless browsers. The steps are in tests/viewer/page.js, and
# tests/large/page.bats has every mix of browser, theme, width and input.

load ../helpers/common
load ../helpers/collect
load ../helpers/view

setup_file() { make_scenes shop before waits hostile build heap; }

setup() {
    need "${CHROMIUM:-chromium}"
    use_scenes
    export TMPDIR=$BATS_TEST_TMPDIR
}

# on_page CHECK VIEW_ARGUMENT...
on_page() {
    collect view "${@:2}" --output page.html
    node "$ROOT/tests/viewer/page.js" "$1" page.html
}

@test "a click zooms, and Reset goes back" { on_page zoom shop.data; }
@test "a search shows the matched share" { on_page search shop.data; }
@test "the inverted view starts from the leaves" { on_page invert shop.data; }
@test "a drag over the timeline selects a range" { on_page range shop.data; }
@test "the pickers choose a process and a thread" { on_page pick shop.data; }
@test "the table sorts by a column" { on_page sort shop.data; }
@test "the graph works by keyboard alone" { on_page keyboard shop.data; }
@test "there is a light and a dark theme" { on_page theme shop.data; }
@test "JIT, kernel, blocked and runnable time have their own colours" { on_page colours waits.data; }
@test "a diff shows what rose and what fell" { on_page diff shop.data --diff before.data; }
@test "hostile names stay text" { on_page hostile hostile.data; }

@test "the address, choices by name, callers, states and events work in Chromium, by mouse" { check_pages; }

@test "the same work in Firefox, dark and narrow, by keys" {
    need "${FIREFOX:-firefox-esr}"
    check_pages --firefox --dark --narrow --keys
}

@test "the timeline has lanes, the time of day and a mark where the quota throttled; folded stacks have none" {
    echo '{"cpu_quota": {"throttled_during": [[0.25, 0.75], "junk"]}}' >verdict
    stackfmt shop.data --verdict verdict --output page.html
    printf 'main;solve 1.5\nmain;read 0.5\n' | collect view - --output folded.html
    node "$ROOT/tests/viewer/page.js" clock page.html folded folded.html
}

@test "the archive's own page has the verdict at its top" {
    need unzip
    spawn "$(workload hot.c)" 600
    record_pid t "$PID" 2000 --recorder ptrace
    unzip -q t.trace.zip
    node "$ROOT/tests/viewer/page.js" verdict t.trace/flamegraph.html
}
