/* What memrec and its BPF program share. */
#pragma once

#include <linux/types.h>

enum {
    HEAP_RING_SIZE = 2 << 20,
    HEAP_SNAPSHOT = 16384,
    HEAP_SCRIPT = 6144,
    HEAP_CHAIN = 127,
    HEAP_REGS = 34,
    HEAP_COUNTERS = 64,
};

/* What a probe stands on. A probe's cookie is its process's pid, shifted, and this. */
enum heap_role {
    ROLE_RETURN,
    ROLE_LEAVE,          /* a jump from calloc through the PLT, which returns for it */
    ROLE_FREE,           /* (block) */
    ROLE_MUNMAP,         /* (address, size) */
    ROLE_MALLOC,         /* (size); this and the rest allocate */
    ROLE_CALLOC,         /* (count, size) */
    ROLE_MEMALIGN,       /* (alignment, size) */
    ROLE_POSIX_MEMALIGN, /* (place, alignment, size) */
    ROLE_REALLOC,        /* (block, size) */
    ROLE_REALLOCARRAY,   /* (block, count, size) */
    ROLE_MMAP,           /* (address, size, protection, flags) */
    ROLE_MREMAP,         /* (address, old size, size) */
    ROLE_BITS = 8,
};

/* Places in struct pt_regs, in words. */
struct heap_settings {
    __u32 regs_size;
    __u32 arguments[4];
    __u32 result;
    __u32 pc;
    __u32 sp;
    __u32 link; /* 0 where the return address is on the stack */
};

struct heap_controls {
    struct {
        __u64 count;
        __u64 is_copying; /* a probe may be preempted while it uses its CPU's script_scratch */
        __u64 rest_of_cache_line[6];
    } hits[HEAP_COUNTERS];
    __u64 least_interval; /* in bytes between samples */
    __u64 calls;          /* that were to be sampled */
    __u64 returns;        /* of those */
    __u64 lost;           /* for want of room in the ring */
    __u64 lost_frees;
    __u64 untracked; /* blocks for which the map had no room */
};

struct heap_key {
    __u64 address;
    __u64 pid;
};

/* A free is only this, with no weight. */
struct heap_head {
    __u64 time;
    __u64 address;
    __u64 size;
    __u64 weight;
    __s32 pid;
    __s32 tid;
};

/* The stack follows it, and `stack_room` bytes on, a struct script_copy. */
struct heap_shot {
    struct heap_head head;
    __u64 pc; /* these two are the caller's, as the call returns */
    __u64 sp;
    __u32 cpu;
    __u32 tracked; /* its free will be seen */
    __u32 chain_length;
    __u32 stack_size;
    __u32 stack_room;
    __u32 script_size;
    __u64 regs[HEAP_REGS];
    __u64 chain[HEAP_CHAIN];
};
