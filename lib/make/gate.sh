#!/bin/sh
# usage: gate.sh ALLOWED    from the top of a source tree
# Fails if code outside lib/os reaches for a target's files, sockets or memory by itself. A line of
# ALLOWED is a file, a call and the reason why no target chooses what that call acts on.
set -eu

allowed=$1

ANYWHERE='connect|process_vm_readv|process_vm_writev|setns|chroot|pidfd_getfd|openat2'
ANYWHERE="$ANYWHERE|proc_open|proc_root|root_[a-z]+|reopen_regular|identity_(assume|enter)"
BY_PATH='open|openat|fopen|freopen|opendir|scandir|glob|read_file|stat|lstat|fstatat|statx|statfs|statvfs'
BY_PATH="$BY_PATH|access|faccessat|readlink|readlinkat|realpath|unlink|unlinkat|remove|rmdir|rename|renameat"
BY_PATH="$BY_PATH|link|linkat|symlink|symlinkat|mkdir|mkdirat|truncate|fallocate|chmod|chown|kill|tgkill"
INTO_A_PROCESS='/proc/(%[a-z]+|\$[{a-z_A-Z}0-9]+)(/task/[^/]+)?/(root|cwd|exe|fd|mem|map_files)\b'

# These handle the paths that targets give.
NEAR_TARGETS='lib/runtime lib/symbols/capture lib/symbols/unwind lib/record/ptrace'
NEAR_TARGETS="$NEAR_TARGETS tools/idinject tools/stackwalk tools/jitmapmerge tools/jitwake tools/dotnetrec"

# calls NAMES FOLDER...: prints FILE:LINE:NAME, but for members such as `hook->open`.
calls() {
    names=$1
    shift
    grep -rnoE --include='*.[ch]' "(^|[^_>.[:alnum:]])($names)\(" "$@" |
        sed 's/^\([^:]*:[0-9]*:\)[^a-z]*/\1/; s/($//'
}

{
    calls "$ANYWHERE" lib tools
    # shellcheck disable=SC2086 # several folders
    calls "$BY_PATH" $NEAR_TARGETS
    grep -rnoE --include='*.[ch]' --include='*.sh' "$INTO_A_PROCESS" lib tools | sed 's,:/proc/.*,:/proc,'
} | awk -v allowed="$allowed" -F : '
    BEGIN { while ((getline line <allowed) > 0) { split(line, words, " "); known[words[1], words[2]] } }
    $1 !~ /^lib\/os\// && !(($1, $3) in known) {
        printf "%s:%s: %s goes round the gate: use lib/os/gate.h, or give the reason in %s\n", $1, $2, $3, allowed
        failed = 1
    }
    END { exit failed }' >&2
