#include "runtime/go/code.h"

#include <elf.h>
#include <stdlib.h>

#include "symbols/store/store.h"

enum {
    CACHE_SIZE = 4096,
    CALLER_DEPTH_MAX = 1024, /* of the runtime's functions that switch stacks */
};

struct cached_place {
    const struct go_frames *frames;
    u64 linked;
    bool found;
    struct go_place place;
};

static struct go_frames *frames_of_image(struct go_code *code, const struct image *image)
{
    struct map_slot *slot = map_put(&code->by_image, image->index);
    if (slot->number)
        return code->by_id[slot->number - 1];
    u32 known = code->ids.count, id = intern_add(&code->ids, &image->id, sizeof image->id);
    slot->number = id + 1;
    if (id == known) {
        GROW(code->by_id, code->id_capacity, id + 1);
        code->by_id[id] =
            go_frames_open(elffile_open(store_open(code->store, &image->id, STORE_UNWIND)));
    }
    return code->by_id[id];
}

bool go_place_of(struct go_code *code, struct site site, u64 address, struct go_place *place)
{
    struct go_frames *frames = site.linked ? frames_of_image(code, site.image) : NULL;
    if (!frames)
        return false;
    if (!code->cache)
        code->cache = xcalloc(CACHE_SIZE, sizeof *code->cache);
    struct cached_place *cached = &code->cache[(site.linked * GOLDEN_RATIO >> 32) % CACHE_SIZE];
    if (cached->frames != frames || cached->linked != site.linked) {
        *cached = (struct cached_place){.frames = frames, .linked = site.linked};
        cached->found = go_frames_find(frames, site.linked, &cached->place);
    }
    *place = cached->place;
    place->entry += address - site.linked;
    return cached->found;
}

bool go_place_at(struct go_code *code, const struct walk_frame *frame, u64 address,
                 struct go_place *place)
{
    return go_place_of(code, sites_find(frame->sites, address), address, place);
}

enum go_call go_call_to(struct go_code *code, const struct walk_frame *frame, u64 return_address,
                        const struct go_place *callee, u64 *called)
{
    struct call call = call_before(&code->calls, frame, return_address);
    struct go_place target;
    if (call.kind == CALL_NONE)
        return GO_CALL_NONE;
    if (call.kind != CALL_DIRECT || !go_place_at(code, frame, call.target, &target))
        return GO_CALL_UNKNOWN;
    if (target.entry == callee->entry)
        return GO_CALL_SAME;
    *called = target.entry;
    /* One with no frame may have jumped on. So does systemstack, when it need not switch. */
    return target.has_frame && target.role != GO_SYSTEMSTACK ? GO_CALL_OTHER : GO_CALL_UNKNOWN;
}

u64 go_base_before_switch(struct go_code *code, const struct walk_frame *frame,
                          const struct go_place *place, const struct cfi_stack *stack, u64 fp)
{
    if (place->depth)
        return go_frame_base(frame->arch, place, fp);
    /* Before Go 1.21 these functions have no frame, so the record is their caller's. The return
     * address lies below it by the depth that the caller has there. */
    u64 pc;
    struct go_place caller;
    for (u64 depth = 8; frame->arch->machine == EM_X86_64 && depth <= CALLER_DEPTH_MAX &&
                        cfi_read(stack, fp - depth, &pc);
         depth += 8)
        if (go_place_at(code, frame, pc - 1, &caller) && caller.depth == depth)
            return fp - depth;
    return 0;
}

void go_code_clear(struct go_code *code)
{
    for (u32 i = 0; i < code->ids.count; i++)
        go_frames_close(code->by_id[i]);
    free(code->by_id);
    map_free(&code->by_image);
    free(code->cache);
    intern_free(&code->ids);
    *code = (struct go_code){.store = code->store, .calls = code->calls};
}
