#!/bin/sh
# What a recording at 1000 Hz costs each installed .NET: its processor time for a request, that of
# the runtime's own threads included, against the same process unrecorded.
# shellcheck source=tests/bench/common.sh
. "${0%/*}/common.sh"

counted() { grep '^[0-9]* [0-9]*$' said | tail -n 1; }

# Prints the microseconds that a request takes in the next few seconds.
cost() {
    cost_before=$(counted)
    sleep "${SECONDS_EACH:-4}"
    echo "$cost_before $(counted)" | awk '{ print ($4 - $2) / ($3 - $1) }'
}

for version in ${VERSIONS:-3.1 6 8 sdk}; do
    [ "$version" = sdk ] || [ -d "$TEST_CACHE/dotnet-$version" ] || continue
    # shellcheck disable=SC2016 # for the inner shell
    background env "ROOT=$ROOT" "TEST_CACHE=$TEST_CACHE" "BATS_TEST_TMPDIR=$BENCH" "TMPDIR=$BENCH" bash -ec '
        . "$ROOT/tests/helpers/runtimes.bash" && . "$ROOT/tests/helpers/dotnet.bash"
        on_dotnet "$0" Tree.cs 3600 && exec "${HOT[@]}" >said' "$version"
    until grep -qs ready said; do kill -0 "$PID" && sleep 0.1 || exit 1; done
    for _ in $(seq "$RUNS"); do
        alone=$(cost)
        begin_recording --pid "$PID"
        echo "$alone $(cost)" | awk '{ printf "%.1f\n", 100 * ($2 / $1 - 1) }'
        end_recording
    done >slowdowns
    kill "$PID"
    rm said
    row "slowdown at 1000 Hz, .NET $version" "$(median <slowdowns)%" - - 'under 4%'
done
