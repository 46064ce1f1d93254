/* Finds the processes that --process names. The collector's own never match. */
#pragma once

#include "base/fields.h"
#include "base/map.h"
#include "base/msg.h"
#include "os/procfs.h"

/* Zero is empty. It owns everything in it. */
struct named {
    struct words wanted;
    struct map known; /* by pid: a digest of the program that was judged, and the answer */
    u64 listings;
};

enum match {
    MATCH_NO,
    MATCH_YES,
    MATCH_UNKNOWN, /* it is in the middle of an exec, or has ended */
};

enum match named_match(const struct named *named, pid_t pid);
/* By what ps shows alone, for a process that may be gone. */
bool named_has_comm(const struct named *named, const char *comm);
/* Appends the living ones. It reads every process's stat file, and few command lines. */
void named_list(struct named *named, struct pids *out);
/* Fails, with the nearest names, unless each name has a process now. */
int named_check(const struct named *named, struct error *err);
void named_free(struct named *named);
