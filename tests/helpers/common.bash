# Loaded by every suite: paths, waiting, assertions and the processes that a test starts.

bats_require_minimum_version 1.5.0

ROOT=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd)
# Programs from conda-forge, fetched kernels and the like, kept between runs.
export TEST_CACHE=${TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/perfpipe-tests}
export ROOT PATH=$ROOT/bin:$PATH PERF_CONFIG=$ROOT/tests/helpers/perfconfig

# A suite with its own setup or teardown calls these from them.
common_setup() {
    cd "$BATS_TEST_TMPDIR" || return
    export PERFPIPE_STORE=$BATS_TEST_TMPDIR/store PERFPIPE_STATE=$BATS_TEST_TMPDIR/state
    SPAWNED=()
}

common_teardown() {
    local pid
    for pid in "${SPAWNED[@]}"; do
        kill -KILL -- "-$pid" 2>/dev/null || true
        wait "$pid" 2>/dev/null || true
    done
}

setup() { common_setup; }
teardown() { common_teardown; }

fail() {
    echo "$*" >&2
    return 1
}

# lacking REASON: something installable is missing. That skips for a user, and fails in CI.
lacking() {
    [ -z "${CI-}" ] || fail "$1" || return
    skip "$1"
}

need() {
    local program
    for program; do
        command -v "$program" >/dev/null || lacking "$program is not installed"
    done
}

need_root() {
    [ "$(id -u)" = 0 ] || skip "needs root"
}

# make_cgroup: sets GROUP to a new, empty cgroup, which the test removes.
make_cgroup() {
    need_root
    GROUP=$(findmnt -n -o TARGET -t cgroup2 | head -n 1)/perfpipe-test-$$
    mkdir "$GROUP" || skip "there is no writable cgroup2"
}

need_corpus() {
    [ -d "${CORPUS-}" ] || skip "CORPUS does not name the folder of public test files"
}

# spawn COMMAND...: runs it as a terminal would, in a process group of its own with default
# signals, until the test ends. Sets PID.
spawn() {
    setsid env --default-signal "$@" 3>&- &
    PID=$!
    SPAWNED+=("$PID")
}

# wait_until COMMAND...: polls until it succeeds. The limit only keeps a broken test from hanging.
wait_until() {
    local deadline=$((SECONDS + ${WAIT_LIMIT:-90}))
    until "$@"; do
        ((SECONDS < deadline)) || fail "gave up waiting for: $*" || return
        sleep 0.05
    done
}

# cpu_ms PID: the processor time that it has used.
cpu_ms() {
    local stat fields
    stat=$(<"/proc/$1/stat") || return
    read -ra fields <<<"${stat##*) }"
    echo $(((fields[11] + fields[12]) * 10))
}

has_used_ms() { (($(cpu_ms "$1" 2>/dev/null || echo 0) >= $2)); }

# wait_for_cpu PID MS: waits until it has run that much more, however busy the machine is.
wait_for_cpu() {
    wait_until has_used_ms "$1" $(($(cpu_ms "$1") + $2))
}

is_gone() { [ ! -e "/proc/$1" ] || grep -qs '^State:.Z' "/proc/$1/status"; }

# contains TEXT PART, and its opposite.
contains() { [[ $1 == *"$2"* ]] || fail "'$2' is not in: $1"; }
lacks() { [[ $1 != *"$2"* ]] || fail "'$2' is in: $1"; }

# between LOW VALUE HIGH, for decimals.
between() {
    awk -v low="$1" -v value="$2" -v high="$3" \
        'BEGIN { exit !(value != "" && value + 0 >= low && value + 0 <= high) }' ||
        fail "'$2' is not between $1 and $3"
}

# weight FOLDED_FILE [REGEX]: the total of the stacks that match.
weight() {
    PATTERN=${2-.} awk '$0 ~ ENVIRON["PATTERN"] { sum += $NF } END { printf "%.0f\n", sum }' "$1"
}

# share FOLDED_FILE REGEX [OF_REGEX]: one weight as a percentage of the other, or of all.
share() {
    awk -v part="$(weight "$1" "$2")" -v whole="$(weight "$1" "${3-.}")" \
        'BEGIN { if (whole) print 100 * part / whole }'
}

# hot_split FOLDED_FILE POINTS: hot_a has 75% of hot_a and hot_b, within that many points.
hot_split() {
    between $((75 - $2)) "$(share "$1" hot_a 'hot_[ab]')" $((75 + $2))
}

# workload SOURCE [CC_FLAG]...: builds tests/workloads/SOURCE once a run, and prints its path.
workload() {
    local source=$1 compiler=cc folder
    shift
    (($#)) || set -- -fno-omit-frame-pointer
    [[ $source == *.c ]] || compiler=c++
    folder=$BATS_RUN_TMPDIR/workloads/$(cksum <<<"$*" | tr -d ' ')
    local program=$folder/${source%.*}
    if [ ! -x "$program" ]; then
        mkdir -p "$folder"
        "$compiler" -O2 -g -pthread -o "$program.$$" "$ROOT/tests/workloads/$source" "$@" || return
        mv "$program.$$" "$program"
    fi
    echo "$program"
}

# library_workload SOURCE: the same, for one that calls our library.
library_workload() {
    # shellcheck disable=SC2016,SC2046 # make's variable, which holds several flags
    workload "$1" -D_GNU_SOURCE "-I$ROOT/lib" "$ROOT/build/native/libperfpipe.a" \
        $(make -s -C "$ROOT" --no-print-directory --eval 'libs: ; @echo $(LIBS)' libs)
}
