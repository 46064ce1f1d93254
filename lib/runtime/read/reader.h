/* How a runtime's frames and names are read from the memory of a live process. A runtime fills in
 * a `struct runtime_reader`, and needs nothing of the process but a `struct reading`. So a fuzzer
 * can stand in for the process: it sets `memory.fetch` and `exports`, and leaves the rest zero. */
#pragma once

#include "base/map.h"
#include "base/msg.h"
#include "runtime/read/exports.h"
#include "symbols/unwind/hook.h"

enum {
    READING_FUNCTIONS_MAX = 64 /* for one machine frame */
};

#define READING_KEY_STACK (0xffULL << 56) /* keys with this top byte are not a reader's */

/* One process that is being read. */
struct reading {
    struct memory memory;
    struct exports exports; /* of the binary by which its runtime was recognised */
    const void *layout;     /* what `learn` gave */
    void *state;            /* what `attach` gave */
    /* During a walk: the latest moment, on CLOCK_MONOTONIC, at which the thread had this stack.
     * Memory is read later than that, by milliseconds or by seconds. */
    u64 time;

    /* The rest is not the reader's. */
    const struct runtime *runtime;
    struct name_log *names;
    u64 functions[READING_FUNCTIONS_MAX];
    size_t function_count;
    struct map cache;
    size_t cache_size;
};

/* `learn` and `attach` return 0 or a negative errno: -EAGAIN while the runtime is starting, and
 * any other with the cause in `err`, which the verdict shows. They may then be called again. */
struct runtime_reader {
    /* What holds for every process that runs this binary, which is learnt from the first. Keep
     * addresses less exports.base. `*layout` is one allocation, and the caller frees it. */
    int (*learn)(struct reading *reading, void **layout, struct error *err);
    /* Checks the layout against this process. `*state` is one allocation too, or NULL. */
    int (*attach)(struct reading *reading, void **state, struct error *err);
    /* Before the first step of each walk. May be NULL. */
    void (*begin)(struct reading *reading, const struct walk_frame *leaf);
    /* Offered every frame of the process, as a walk's hook is; it calls reading_emit in place of
     * walk_emit. */
    enum hook_result (*step)(struct reading *reading, struct walk_frame *frame);
    /* Likewise for a walk's `follow`, along the kernel's chain. May be NULL. */
    enum hook_result (*follow)(struct reading *reading, struct walk_frame *frame);
    /* Its frames are on the machine's stack, and frame->stack is to go on past the snapshot. */
    bool deep_stacks;
    /* Where its frames are on the heap: see script/interpreter.h. */
    const struct script_interpreter *interpreter;
};

/* The address of a symbol that the runtime's binary exports, or 0. */
static inline u64 reading_symbol(struct reading *reading, const char *name)
{
    return exports_find(&reading->exports, &reading->memory, name);
}

/* The made-up address of the function with this name, which is then in the store. Never 0. */
u64 reading_function(struct reading *reading, const char *name);
/* The same, for made_up_at_line (names/address.h). */
u64 reading_function_with_lines(struct reading *reading, const char *name);
/* Puts a made-up address in place of the frame's own. Call it for the innermost function first. */
void reading_emit(struct reading *reading, u64 function);

/* What a reader has worked out, under keys of its choice. All processes share one budget, so
 * anything may be forgotten between two walks, but not during one. */
void *reading_recall(const struct reading *reading, u64 key);
/* Zeroed room, which replaces and frees what the key held. */
NEVER_NULL void *reading_remember(struct reading *reading, u64 key, size_t size);
void reading_forget_all(struct reading *reading);
