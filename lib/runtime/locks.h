/* What a frame says of a wait below it. Frames are read from the leaf, and a wait that none of them
 * calls a lock is idle. */
#pragma once

enum lock_kind {
    LOCK_UNKNOWN,     /* this frame does not tell */
    LOCK_IDLE,        /* a wait for work */
    LOCK_SHARED_WORD, /* a lock whose waiters all sleep on one futex */
    LOCK_OWN_WORD,    /* a lock whose waiters each sleep on their own, and wake the next */
    LOCK_IF_OWN,      /* a lock, if the runtime's own binary is the caller */
    LOCK_IF_SCRIPT,   /* LOCK_OWN_WORD, unless a frame up to the first of a script is LOCK_IDLE */
};

struct lock_rule {
    const char *pattern; /* for fnmatch: a function, or the file of code that has no name */
    enum lock_kind kind;
    const char *caveat; /* with a fix, for the verdict of a recording that has such a wait */
    const char *fix;
};
