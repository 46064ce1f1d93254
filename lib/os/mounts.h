/* The mount table, as /proc/PID/mountinfo gives it. */
#pragma once

#include "base/base.h"

/* The strings lie in the text that was parsed. */
struct mount_entry {
    const char *root; /* the part of the file system that `folder` shows */
    const char *folder;
    const char *type;
    const char *options; /* of the file system */
};

/* Takes the next entry off the text, which it changes. False at the end. */
bool mounts_next(char **text, struct mount_entry *entry);
/* The folder of our first mount of that type, which the caller frees; or NULL. */
char *mounts_find(const char *type);
