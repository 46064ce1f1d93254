/* One process whose runtime samples its allocations, and the thread of ours that listens to it. */
#pragma once

#include <pthread.h>

#include "base/map.h"
#include "record/memory/guard.h"
#include "runtime/allocations/sink.h"
#include "runtime/names/log.h"

/* What all listeners share. The mutex guards the fields after it. */
struct listener_pool {
    atomic_bool stop;
    atomic_uint rate;
    u64 max_slowdown; /* in percent */
    pthread_mutex_t mutex;
    struct name_log *names;
    struct buf queue; /* each a `struct queued_object`, and then its chain */
    u64 lost;
};

struct queued_object {
    u64 time;
    u64 bytes;
    s32 pid;
    s32 tid;
    u32 chain_length;
    bool is_cut;
};

enum listener_state {
    LISTENER_STARTING,
    LISTENER_SAMPLING,
    LISTENER_ENDED, /* and only now may `status` and `why` be read */
};

struct listener {
    struct listener_pool *pool;
    struct jit_process process;
    pthread_t thread;
    bool has_thread;
    _Atomic enum listener_state state;
    atomic_bool has_begun;
    int status;
    struct error why;
    struct map outer_tids; /* by the id in the process's own namespace */
    u64 tids_read_at;
    struct guard guard;
    u64 work_time; /* its clock: the time that passes, or the process's CPU time where that is more
                    */
    u64 charged_at;
    u64 cpu_time;
    bool has_paused;
};

/* NULL if the process has no such runtime. With no room for a thread it has ended at once. */
struct listener *listener_start(struct listener_pool *pool, pid_t pid, bool has_room);
/* Waits for its end. */
void listener_join(struct listener *listener);
void listener_close(struct listener *listener);
