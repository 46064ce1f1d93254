/* What the parts of Ruby's reader share. */
#pragma once

#include "runtime/ruby/fixed.h"
#include "runtime/script/loops.h"

#define RUBY_TAG "rb::"

struct ruby_layout {
    /* From layouts.inc: */
    u8 major;
    u8 minor;
    u16 frame_size;
    u16 iseq_body;
    u16 body_code;
    u16 body_lines;
    u16 body_line_index;
    u16 body_label;
    u16 body_path;
    u16 string_embedded;
    u16 string_length_shift; /* within the flags of an embedded one; 0 if it has a field */
    u16 vm_main_thread;
    u16 thread_vm;
    u16 thread_context;
    u16 thread_native; /* 0 if the thread holds `native_id` itself */
    u16 thread_queue;  /* its link among those that wait for the lock */
    u16 context_thread;
    u16 native_id; /* the pthread_t */

    /* Less exports.base: */
    u64 vm;
    u64 symbols; /* holds the array of the names of IDs; 0 if that was not found */
    struct script_code code;
    u64 locals_size; /* of its thread-local variables */
};

/* A thread's execution context is a thread-local variable. The thread pointer leads to the loader's
 * vector of every binary's block of those. */
struct ruby_state {
    u64 vm;
    s32 vector; /* each is an offset from the one before */
    s32 block;
    s32 context;
    u8 thread_base[2048]; /* a copy of the outermost part of the stack that is being walked */
};

enum ruby_thread_word {
    RUBY_VECTOR = 1,
    RUBY_BLOCK,
    RUBY_CONTEXT,
    RUBY_INNERMOST,
    RUBY_STACK,
    RUBY_STACK_WORDS,
    RUBY_THREAD,
    RUBY_QUEUE,
    RUBY_THREAD_WORDS
};

enum ruby_frame_word {
    RUBY_PC = 1,
    RUBY_ISEQ,
    RUBY_ENVIRONMENT,
    RUBY_FLAGS,
    RUBY_METHOD,
    RUBY_METHOD_ID,
    RUBY_BODY,
    RUBY_LABEL,
    RUBY_LABEL_START, /* folded into that, to tell a label from a later one at its address */
    RUBY_PATH,
    RUBY_FRAME_WORDS
};

extern const struct runtime_reader ruby_reader;

int ruby_learn(struct reading *reading, void **learnt, struct error *err);
int ruby_attach(struct reading *reading, void **attached, struct error *err);
void ruby_describe(struct reading *reading, struct script_table *table);

/* Whether a frame with these flags runs instructions. */
static inline bool ruby_is_script(u64 flags)
{
    return (flags & 1) && !(flags & FRAME_IS_C) && (flags & MAGIC_MASK) != MAGIC_DUMMY;
}

/* Appends the text of a frozen string, as labels, paths and the names of IDs are. */
bool ruby_add_string(const struct ruby_layout *layout, struct memory *memory, u64 string,
                     struct buf *out);
/* Appends the name of an ID, from the array of all. */
bool ruby_add_id(const struct ruby_layout *layout, struct memory *memory, u64 symbols, u64 id,
                 struct buf *out);
/* The made-up address of the frame's function, or 0 for a frame of the VM's own. */
u64 ruby_function(struct reading *reading, const struct script_frame *frame, bool with_line);
/* The line of the instruction that ends at `pc`, or 0. */
s32 ruby_line(const struct ruby_layout *layout, struct memory *memory, u64 body, u64 pc);
