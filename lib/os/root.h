/* Opens files inside a root folder that is not trusted. Symbolic links and ".." stay inside it,
 * and nothing but a regular file is ever opened for reading.
 * Each returns a descriptor that the caller closes, or a negative errno (and sets errno). */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "os/identity.h"

/* The process's root folder. The descriptor outlives the process, but the mounts below it go
 * away with its mount namespace. */
int proc_root(pid_t pid);

/* An O_PATH descriptor for a file of any kind. For a folder it serves openat and unlinkat; a
 * socket is reached by connecting to "/proc/self/fd/N". A relative path starts at the root too. */
int root_resolve(int root, const char *path);
/* The same without openat2, which root_resolve falls back to where that is missing or denied.
 * Unless `user` is NULL, each folder's mode must let that user pass. */
int root_walk(int root, const char *path, const struct credentials *user);
/* Whether a file's mode gives `user` R_OK or X_OK. True if `user` is NULL. */
bool mode_allows(int fd, const struct credentials *user, int access);
/* Opens the regular file behind a descriptor anew, and fills `info` unless it is NULL. EINVAL for a
 * FIFO, a device, a folder or a file of /proc or /sys, whose reads can block or have effects. */
int reopen_regular(int handle, int access, struct stat *info);
