/* Gives the names of a text addresses, and the mappings and symbol files that lead back to them.
 *
 * The text's own addresses cannot serve: some are file offsets, inlined frames share one, and JIT
 * code reuses them. So each module gets a wide slot, and each function a range in that. */
#pragma once

#include "base/buf.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/msg.h"
#include "lines.h"
#include "perfio/writer.h"

enum {
    SCRIPT_MODULES_MAX = 1 << 20,
    SCRIPT_FUNCTIONS_MAX = (1 << 24) - 2, /* in one module */
};

/* Zero is empty. */
struct script_modules {
    struct intern keys;
    struct script_module *items; /* by the id in `keys` */
    size_t capacity;
    struct map mapped; /* a set of pid and module */
    struct buf key;
    struct buf name;
};

struct script_place {
    u64 address;
    bool kernel;
};

/* Past the limits, a frame has no name. */
struct script_place script_modules_place(struct script_modules *modules, s32 pid,
                                         const struct frame_line *frame);
/* Writes the symbol files, and then the mappings. Returns 0 or a negative errno. */
int script_modules_write(struct script_modules *modules, const char *store,
                         const struct perf_event_attr *attr, u64 event_id, struct writer *writer,
                         struct error *err);
void script_modules_free(struct script_modules *modules);
