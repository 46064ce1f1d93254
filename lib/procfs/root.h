/* Opens files inside a root folder that is not trusted. Symbolic links and ".." stay inside it,
 * and nothing but a regular file is ever opened for reading.
 * Each returns a descriptor that the caller closes, or a negative errno (and sets errno). */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

/* The process's root folder. The descriptor outlives the process, but the mounts below it go
 * away with its mount namespace. */
int proc_root(pid_t pid);

/* An O_PATH descriptor for a file of any kind. For a folder it serves openat and unlinkat; a
 * socket is reached by connecting to "/proc/self/fd/N". A relative path starts at the root too. */
int root_resolve(int root, const char *path);
/* The same without openat2, which root_resolve falls back to where that is missing or denied. */
int root_walk(int root, const char *path);

/* Opens a regular file for reading, and fills `info` unless it is NULL. EINVAL for a FIFO, a
 * device, a folder or a file of /proc or /sys, whose reads can block or have effects. */
int root_open(int root, const char *path, struct stat *info);
/* The same for what an O_PATH descriptor names. It closes `handle`, and passes a negative one on:
 * open_regular(proc_open(pid, "exe", O_PATH), &info). */
int open_regular(int handle, struct stat *info);
/* root_open in a process's root, as its user if we may not read the file ourselves. */
int proc_open_file(pid_t pid, const char *path, struct stat *info);
