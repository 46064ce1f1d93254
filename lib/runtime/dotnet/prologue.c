#include "runtime/dotnet/prologue.h"

#include <stdlib.h>

#include "base/map.h"
#include "runtime/runtime.h"
#include "runtime/walk/host.h"
#include "runtime/walk/prologues.h"

enum {
    YES = 1,
    NO = 2,
};

extern const struct runtime runtime_dotnet;

struct methods {
    struct prologues prologues;
    struct map is_dotnet; /* by process index */
};

static bool runs_dotnet(struct methods *methods, const struct walk_frame *frame)
{
    const struct ivmap *mappings = &frame->process->mappings;
    for (const struct interval *range = ivmap_from(mappings, 0); range;
         range = ivmap_from(mappings, range->end))
        if (runtime_of_file(((const struct image *)range->value)->path) == &runtime_dotnet)
            return true;
    /* A single-file program may have no file of the runtime's. */
    return frame->site.kind == SITE_JIT && walk_host_memory(methods->prologues.calls.host, frame) &&
           runtime_of_process(frame->process->pid) == &runtime_dotnet;
}

/* ReadyToRun code lies in files that are not ELF, or past the segments of one that is. */
static bool is_managed(struct methods *methods, const struct walk_frame *frame)
{
    if (frame->site.kind == SITE_UNMAPPED || frame->site.linked)
        return false;
    struct map_slot *slot =
        map_put_in_cache(&methods->is_dotnet, (u64)frame->process->index << 8 | frame->site.kind);
    if (!slot->number)
        slot->number = runs_dotnet(methods, frame) ? YES : NO;
    return slot->number == YES;
}

static enum hook_result step(void *state, struct walk_frame *frame)
{
    struct methods *methods = state;
    return is_managed(methods, frame) ? prologues_step(&methods->prologues, frame) : HOOK_PASS;
}

static enum hook_result follow(void *state, struct walk_frame *frame, u64 next)
{
    struct methods *methods = state;
    return next && is_managed(methods, frame) ? prologues_follow(&methods->prologues, frame)
                                              : HOOK_PASS;
}

static void *open_hook(struct walk_host *host, const char *store)
{
    (void)store;
    struct methods *methods = xcalloc(1, sizeof *methods);
    methods->prologues.calls.host = host;
    methods->prologues.often_frameless = true;
    return methods;
}

static void close_hook(void *state)
{
    struct methods *methods = state;
    map_free(&methods->is_dotnet);
    prologues_free(&methods->prologues);
    free(methods);
}

const struct walk_hook dotnet_prologue_hook = {.open = open_hook,
                                               .close = close_hook,
                                               .step = step,
                                               .follow = follow,
                                               .skips_described = true};
