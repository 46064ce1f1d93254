#!/bin/sh
# usage: run.sh SUITE...
# Runs bats suites, $TEST_JOBS at a time, and ends with the count. Results stay in build/results.
set -u

results=$(cd "${0%/*}/.." && pwd)/build/results

result_of() {
    echo "$results/$(echo "${1%.bats}" | tr / -).tap"
}

run_one() {
    result=$(result_of "$1")
    began=$(date +%s)
    BATS_TEST_TIMEOUT=${BATS_TEST_TIMEOUT:-400} bats --tap --timing --print-output-on-failure "$1" \
        </dev/null >"$result" 2>&1 || grep -q '^not ok' "$result" ||
        echo "not ok - the suite ended abnormally" >>"$result"
    printf '# %s (%s s)\n%s\n' "$1" $(($(date +%s) - began)) "$(grep -v '^1\.\.' "$result")"
}

if [ "${1-}" = --one ]; then
    run_one "$2"
    exit
fi

mkdir -p "$results"
printf '%s\n' "$@" | xargs -n 1 -P "${TEST_JOBS:-2}" sh "$0" --one
for suite; do
    cat "$(result_of "$suite")" || echo "not ok - $suite did not run"
done | awk -f "${0%/*}/count.awk"
