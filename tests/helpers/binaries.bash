# Variants of hot.c, for the suites on native symbols. Load it after common and collect.

# impostor: a program laid out like hot.c, whose functions are called wrong_a and wrong_b.
impostor() { workload hot.c -fno-omit-frame-pointer -Dhot_a=wrong_a -Dhot_b=wrong_b "$@"; }

# strip_hot: makes `app`, which has no symbols, and app.debug.
strip_hot() {
    need objcopy
    objcopy --only-keep-debug "$(workload hot.c)" app.debug
    objcopy --strip-all "$(workload hot.c)" app
}

build_id_of() { readelf -n "$1" 2>/dev/null | awk '/Build ID/ { print $3 }'; }

# profile COMMAND...: runs it, and writes t.trace.zip and t.folded.
profile() {
    collect start t --force "$@" >/dev/null 2>said || fail "$(<said)" || return
    fold t
}

has_hot_names() { between 90 "$(share "${1-t.folded}" ';main;outer;hot_[ab]')" 100; }
has_no_hot_names() { [ "$(weight "${1-t.folded}" ';(hot|wrong)_[ab]')" = 0 ]; }
