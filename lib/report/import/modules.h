/* Gives the names of a text addresses, and the mappings and symbol files that lead back to them.
 *
 * The text's own addresses cannot serve: some are file offsets, inlined frames share one, and JIT
 * code reuses them. So each module gets a wide slot, and each function a range in that. */
#pragma once

#include "base/buf.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/msg.h"
#include "report/import/lines.h"
#include "stream/writer.h"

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
    const char *side_folder;      /* where a runtime may have left more names; borrowed, or NULL */
    struct side_maps **side_maps; /* by the runtime's number, once they have been opened */
};

struct script_place {
    u64 address;
    bool kernel;
};

/* Spells a frame of perf's as we would have, and names it from the side folder if perf could not.
 * The strings then last until the modules are freed, or as long as they did. */
void script_modules_name(struct script_modules *modules, s32 pid, struct frame_line *frame,
                         bool is_return);
/* Past the limits, a frame has no name. */
struct script_place script_modules_place(struct script_modules *modules, s32 pid,
                                         const struct frame_line *frame);
/* Writes the symbol files, and then the mappings. Returns 0 or a negative errno. */
int script_modules_write(struct script_modules *modules, const char *store,
                         const struct perf_event_attr *attr, u64 event_id, struct writer *writer,
                         struct error *err);
void script_modules_free(struct script_modules *modules);
