/* What offcpurec and its BPF program say to each other. */
#pragma once

#include <linux/types.h>

enum {
    WAIT_REGS = 34,   /* words of struct pt_regs, on the architecture that has the most */
    WAIT_CHAIN = 127, /* the kernel's default limit */
    WAIT_KERNEL_CHAIN = 48,
    WAIT_SNAPSHOT = 8192,
    WAIT_SCRIPT = 6144,       /* with it, a thread's entry still takes 16 KiB */
    WAIT_LONG_NS = 1000000,   /* shorter waits are summed */
    WAIT_OPEN_NS = 500000000, /* longer ones are written in slices while they last */
};

/* Fixed before the program is loaded. */
struct wait_settings {
    __u32 everyone;        /* every process of our pid namespace, */
    __u32 by_cgroup;       /* or those under the group in `cgroup`; else those in `members` */
    __u32 no_children;     /* of those in `members` */
    __u32 snapshots;       /* whether to copy stacks */
    __u32 regs_size;       /* of struct pt_regs, as far as it is wanted */
    __u32 sp_index;        /* in it */
    __u32 fp_index;        /* likewise */
    __u32 locks;           /* only waits on futexes, and their releases: see locks.bpf.h */
    __u32 futex_call;      /* that system call's number, */
    __u32 call_indexes[3]; /* and where a call's number and first two arguments are in pt_regs */
};

/* Mapped by both sides. */
struct wait_controls {
    __s64 credit; /* how many more long waits may be sent one by one */
    __u64 epoch;  /* its lowest bit goes into the key of each site */
    __u64 lost;
    __u64 shift; /* with `locks`, waits are sampled every 2^shift nanoseconds */
};

enum wait_kind {
    WAIT_ENDED,   /* a long wait, from `begin` to `end` */
    WAIT_SITE,    /* the stack of the waits that are summed under `key` in `sites` */
    WAIT_OPEN,    /* from the iterator: still waiting at `end`; `key` finds it in `threads` */
    WAIT_RELEASE, /* this thread woke a waiter on `futex`, at `begin` */
};

struct wait_head {
    __u32 kind;
    __s32 pid; /* in offcpurec's pid namespace */
    __s32 tid;
    __u32 cpu;
    __u64 begin;
    __u64 end;
    __u64 key;
    __u32 kernel_length;
    __u32 found_asleep; /* it was not seen to block, so only its registers are known */
    __u64 futex;        /* these three only with `locks` */
    __u64 woken;        /* 0 until then */
    __u64 shift;
    __u64 kernel[WAIT_KERNEL_CHAIN];
};

/* In `stack`, `stack_size` bytes are followed by `script_size` of a struct script_copy. A message
 * is cut after those. */
struct wait_shot {
    struct wait_head head;
    __u32 stack_size;
    __u16 chain_length;
    __u16 script_size;
    __u64 regs[WAIT_REGS];
    __u64 chain[WAIT_CHAIN];
    __u64 stack[(WAIT_SNAPSHOT + WAIT_SCRIPT) / 8];
};

/* The value of `threads`. */
struct wait_thread {
    __u64 since; /* 0 unless it is blocked */
    __u64 hole;  /* the page at which the last copy of its stack failed */
    __u64 epoch;
    __u64 sites; /* made in that epoch */
    __u64 script_hash;
    struct wait_shot shot;
};

/* The value of `sites`. */
struct wait_site {
    __u64 first;
    __u64 total;
    __s32 pid;
    __s32 tid;
    __u32 cpu;
    __u32 count;
    __u32 described;
};
