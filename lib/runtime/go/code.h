/* Finds Go's functions at the addresses of sampled processes, and what their calls show. */
#pragma once

#include "base/intern.h"
#include "base/map.h"
#include "runtime/calls.h"
#include "runtime/go/frames.h"

/* Start with only `store`, which is borrowed, and `calls.host` set. */
struct go_code {
    const char *store;
    struct calls calls;
    struct intern ids;
    struct go_frames **by_id; /* NULL for other binaries */
    size_t id_capacity;
    struct map by_image; /* an index in `ids`, plus one */
    struct cached_place *cache;
};

/* For the `site` of `address`. The place's entry is an address in the process. */
bool go_place_of(struct go_code *code, struct site site, u64 address, struct go_place *place);
bool go_place_at(struct go_code *code, const struct walk_frame *frame, u64 address,
                 struct go_place *place);

enum go_call {
    GO_CALL_UNKNOWN, /* it is indirect, or cannot be read */
    GO_CALL_SAME,
    GO_CALL_OTHER,
    GO_CALL_NONE,
};

/* Whether the call before `return_address` is to the function at `callee`. With GO_CALL_OTHER,
 * `called` is the entry of the one that it is to, which has a frame. */
enum go_call go_call_to(struct go_code *code, const struct walk_frame *frame, u64 return_address,
                        const struct go_place *callee, u64 *called);

/* The stack pointer of a function that has left `stack` with this frame pointer; or 0. */
u64 go_base_before_switch(struct go_code *code, const struct walk_frame *frame,
                          const struct go_place *place, const struct cfi_stack *stack, u64 fp);

/* Closes its binaries. It opens them again if it is used. */
void go_code_clear(struct go_code *code);
