#!/usr/bin/env bats
# Our files against speedscope's own schema, which comes from npm with the viewer's linters.

load ../helpers/common
load ../helpers/view

setup_file() { make_scenes shop waits faults heap hostile; }
setup() { use_scenes; }

@test "speedscope's schema accepts counts, times, sizes and hostile names" {
    need npm
    make -s -C "$ROOT" tests/viewer/node_modules/.bin/tsc
    local scene
    for scene in *.data; do collect view "$scene" --output "$scene.speedscope.json"; done
    node "$ROOT/tests/viewer/schema.js" ./*.speedscope.json
}
