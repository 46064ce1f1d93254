/* Any other JIT: all that is known of it is what its perf map or jitdump says. */
#include "runtime/jitlog/unwind.h"
#include "runtime/runtime.h"

const struct runtime runtime_plain = {
    .name = "jit",
    .language = "JIT",
    .walk = &jitdump_unwind_hook,
    .names_fix = "switch on its perf map or jitdump output",
};
