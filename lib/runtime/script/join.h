/* stackwalk's side of interpreter.h: puts the frames that a recorder copied into a walked chain. */
#pragma once

#include "runtime/script/interpreter.h"
#include "symbols/unwind/walk.h"

/* Zero is empty. It serves one walk at a time. */
struct script_join {
    u64 serial;
    bool on_chain;
    struct script_stack stack;
    size_t native_capacity;
    size_t frame_capacity;
    struct buf chain;
};

/* Takes note of each frame of the native walk. */
void script_join_add(struct script_join *join, const struct walk_frame *frame, bool on_chain);
/* After that walk: rewrites its chain. False, with no change, unless `raw` is a copy of this
 * interpreter's frames. */
bool script_join_finish(struct script_join *join, struct reading *reading, struct bytes raw,
                        bool is_wait, struct walk *walk);
/* Whether the walk met compiled code, which a log may name. */
bool script_join_met_jit(const struct script_join *join);
void script_join_free(struct script_join *join);
