/* The journal in memory: which method was at an address, at any time. */
#pragma once

#include "base/ivmap.h"
#include "runtime/merge/journal.h"
#include "runtime/runtime.h"
#include "stream/sideband.h"
#include "symbols/elf/symtab.h"

/* One version of a method, at one address. */
struct jit_method {
    u64 start;
    u64 time;
    u64 name_at : 44;   /* in the journal */
    u64 name_size : 15; /* 0 where code has moved away */
    u64 flags : 5;
    u32 size;
    u32 symbol; /* 1 + its index in the owner's symbols, once it has been sampled */
};

/* What one kind of log says about a process, in time order. */
struct jit_track {
    struct journal_reader *journal;
    struct jit_method *methods;
    size_t count;
    size_t capacity;
    bool has_moves;
    bool churns;           /* a transient method took the place of another */
    struct ivmap silences; /* times at which the log was off */
    u64 read_until;        /* nothing is known of later times */
    u64 backlog_end;       /* the methods with no time had all been compiled by then */
};

struct jit_code {
    u32 number; /* of its process, in the journal */
    struct journal_record entry;
    struct journal_reader *journal;
    struct jit_code *parent; /* as `entry` says */
    struct jit_code *own;    /* what our own programs listed of the same process; or NULL */
    bool is_unbound;         /* it is shown only through another */
    struct jit_track dump;
    struct jit_track map;
    /* The sampled methods, for its symbol file: */
    struct symtab symbols;
    struct build_id id;
    char *path;
};

/* Zero is empty. It owns everything here. */
struct jit_library {
    struct jit_code **items;
    size_t count;
    size_t capacity;
    struct journal_reader **journals;
    size_t journal_count;
    size_t journal_capacity;
};

/* Borrows `fd`. With a `store`, each process also gets the names that we filed there for it. */
void jit_library_load(struct jit_library *library, int fd, const char *store);
/* Code with no methods, that is bound to no process. */
NEVER_NULL struct jit_code *jit_library_add(struct jit_library *library);
void jit_library_free(struct jit_library *library);

/* A walk through one track. Zero is its beginning. */
struct jit_replay {
    size_t next;
    struct ivmap present; /* values are methods */
    struct ivmap coming;  /* the first method that is yet to come to each address */
    bool coming_built;
};

/* A process's view of some code. Zero but for the first two fields, to begin. */
struct jit_view {
    struct jit_code *code;
    u64 until; /* a forked child sees nothing that its parent compiled later */
    struct jit_replay dump;
    struct jit_replay map;
};

struct jit_hit {
    struct jit_method *method;
    u64 start; /* of the part of it that is in view */
    u64 end;
    bool reused;    /* an earlier method of the jitdump had its address */
    bool contested; /* a perf map lists others there; set even if nothing is found */
};

/* Times must not fall from one call to the next. */
bool jit_view_find(struct jit_view *view, u64 address, u64 time, struct jit_hit *hit);
/* The code as it was left. The caller frees the map, whose values are methods. */
struct ivmap jit_code_final(struct jit_code *code);
/* A track's code at that time, likewise. */
struct ivmap jit_track_at(struct jit_track *track, u64 time);
/* Whether a method of that map has a name, and no rival for its address from then on. */
bool jit_method_is_certain(const struct jit_track *track, const struct jit_method *method,
                           u64 time);
void jit_view_free(struct jit_view *view);

/* Whether the mapping is executable memory that no file describes. */
bool jit_code_is_anonymous(const struct mmap_record *mmap);
