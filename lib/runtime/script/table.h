/* Where an interpreter keeps a thread's frames, in a form that a BPF program can follow too.
 * interpreter.h tells how a table is made and what becomes of the words that it names. */
#pragma once

#include <linux/types.h>

enum {
    SCRIPT_WORDS = 12,       /* of a thread, and of each frame */
    SCRIPT_COPY_WORDS = 3584 /* of all frames together; the frames beyond are cut off */
};

enum {
    SCRIPT_DETOURED = 1
};

enum script_word_flag {
    SCRIPT_PASSING = 1, /* only leads to a later word, and is not copied */
    SCRIPT_UNTAG = 2,   /* its lowest three bits are cleared */
    SCRIPT_FOLDED = 4,  /* with SCRIPT_PASSING: it is XORed into the frame's last copied word */
};

/* Word 0 is the address of the thread's state, or of the frame. Each later one is the eight bytes
 * at words[from] + offset: 0 if they cannot be read, or if words[from] is 0. */
struct script_word {
    __s32 offset;
    __u16 from; /* an earlier word */
    __u16 flags;
};

/* How the address of the thread's state is found. */
enum script_search {
    SCRIPT_GLOBAL, /* it is `root` */
    SCRIPT_TLS,    /* it is the thread pointer plus `root` */
    SCRIPT_LISTS,  /* `root` holds the first of a list of groups, and each a list of states. It is
                    * the first that has a frame, and whose `state_key` is the thread's pthread_t */
};

/* It must hold in every process that passes its test, so in forked ones too, and for as long as the
 * program runs: no address in it may be of something that is freed. */
struct script_table {
    /* The test: these two addresses hold these values. Take pointers within the binary, in pages
     * that were written to, as by relocation: BPF reads only what is mapped in. */
    __u64 test_at[2];
    __u64 test_value[2];

    __u64 root;
    __u32 search;
    __s32 group_next; /* offsets, for SCRIPT_LISTS */
    __s32 group_first;
    __s32 state_next;
    __s32 state_key;

    __u32 thread_word_count; /* with word 0 */
    __u32 first_frame;       /* the thread's word that is its innermost frame, or 0 with none */
    struct script_word thread_words[SCRIPT_WORDS];

    /* Frames are linked, by the frame's word `next_frame`, and 0 ends them. With a `stride` they
     * form an array instead, which ends at the address that the thread's words give as
     * words[end_base] + 8 * words[end_words]. */
    __u32 next_frame;
    __s32 stride;
    __u32 end_base;
    __u32 end_words;
    __u32 frame_word_count;
    struct script_word frame_words[SCRIPT_WORDS];

    /* A frame whose word `detour_unless` is 0 stands for a list, whose first item is at the frame's
     * address plus `detour_first`. Each item's frame is copied next, with SCRIPT_DETOURED in its
     * word 0. A `detour_unless` of 0 means that there are no such lists. */
    __u32 detour_unless;
    __s32 detour_first;
    __s32 detour_frame; /* offsets within an item */
    __s32 detour_next;

    __u32 runtime; /* its number; not the interpreter's to fill in */
};

/* What is copied at a sample, and stands in its raw field up to stackwalk. It is cut after the last
 * word that is used. */
struct script_copy {
    __u16 runtime;
    __u16 cut;  /* the outermost frames are missing */
    __u32 used; /* of `words`: those of each frame that are not passing, innermost frame first */
    __u64 thread[SCRIPT_WORDS];
    __u64 words[SCRIPT_COPY_WORDS];
};
