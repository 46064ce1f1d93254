# The installer: its size, and how long it takes from a pipe.
# shellcheck source=tests/bench/common.sh
. "${0%/*}/common.sh"

make -s -C "$ROOT" dist
size=$(wc -c <"$ROOT/dist/install.sh" | awk '{ printf "%.1f", $1 / 1e6 }')
row "install.sh, both architectures" "$size MB" - - "under 8 MB"

# Debian's busybox sh runs its own applets before those on PATH.
for shell in 'busybox sh' dash bash; do
    measure "rm -rf prefix; cat '$ROOT/dist/install.sh' | $shell -s -- --prefix prefix"
    ./collect --version >/dev/null
    row "cat install.sh | $shell" "$MS ms" - - "under 2 s"
done
