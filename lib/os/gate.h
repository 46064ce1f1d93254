/* The one way to a target's files, sockets and memory.
 *
 * Paths are resolved inside the target's root, which links and ".." cannot leave. Each call runs
 * as the target's user: its uid, gid and groups, and no capability that it lacks. Where we cannot
 * become that user, whatever writes, removes, connects or signals fails with EPERM, and only what
 * the modes show that the user could read is read. Nothing but a regular file is ever opened:
 * EINVAL for a FIFO, a device, a link, or a file of /proc or /sys.
 *
 * A gate outlives its process, and any thread may use it. Functions that return int give a
 * negative errno on failure and set errno; the caller closes a descriptor. A negative `folder` or
 * `handle` is passed on, and a NULL gate gives ESRCH. `info` may be NULL. A `name` is one part of a
 * path, and is never followed if it is a link. */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "base/buf.h"

struct gate;

/* For a process or thread; NULL with errno set once it is gone. If its root is shut to us, there
 * is still a gate, and gate_root says why. */
struct gate *gate_open(pid_t pid);
/* For a root folder with no process: our own, or one given as an option. It has our own rights, or
 * if `owner` is given, those of that file's owner. NULL with errno set. */
struct gate *gate_open_root(const char *path, const struct stat *owner);
/* A new gate with the process and user of `gate` and the root of `other`, which may be the same. */
struct gate *gate_in_root(struct gate *gate, const struct gate *other);
void gate_close(struct gate *gate);

/* A borrowed O_PATH descriptor, for fstat only; or a negative errno. The mounts below it go away
 * with the process's mount namespace. */
int gate_root(const struct gate *gate);
uid_t gate_uid(struct gate *gate);

/* An O_PATH handle for a file of any kind: it serves fstat and fstatvfs, and as a `folder` or a
 * `handle` below. A relative path starts at the process's working folder. */
int gate_resolve(struct gate *gate, const char *path);
/* Opens the file behind any descriptor, which stays open. `access` is O_RDONLY, O_WRONLY or
 * O_RDWR. */
int gate_reopen(struct gate *gate, int handle, int access, struct stat *info);
/* Opens for reading. */
int gate_open_file(struct gate *gate, const char *path, struct stat *info);
/* Appends a file to `out`; EFBIG past `limit` bytes. */
int gate_read_file(struct gate *gate, const char *path, size_t limit, struct buf *out);
/* gate_open_file, for a caller with one file to open. */
int gate_open_once(pid_t pid, const char *path, struct stat *info);

/* Opens the process's descriptor `number` for reading, deleted or not, if its user could. */
int gate_open_held(struct gate *gate, int number, struct stat *info);
/* Calls `take` for each of the process's descriptors, with the path that the kernel shows. */
void gate_list_held(struct gate *gate, void (*take)(void *context, int number, const char *path),
                    void *context);

/* Files that the process has mapped are in its memory already, so these three also open one that
 * its user may not, as in a server that gave up root after it started. */
int gate_open_program(struct gate *gate, struct stat *info);
/* By its addresses, which takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. */
int gate_open_mapping(struct gate *gate, u64 start, u64 end, struct stat *info);
/* gate_open_file, or else the file at `path` if it has the device and inode that the kernel gave
 * for a mapping. */
int gate_open_mapped(struct gate *gate, const char *path, dev_t device, u64 inode,
                     struct stat *info);

/* With O_CREAT in `access`, makes a file of mode 0600 that the user owns, or gives EEXIST. */
int gate_open_at(struct gate *gate, int folder, const char *name, int access, struct stat *info);
int gate_stat_at(struct gate *gate, int folder, const char *name, struct stat *info);
int gate_unlink(struct gate *gate, int folder, const char *name);
int gate_rename(struct gate *gate, int folder, const char *name, const char *new_name);
/* Calls `take`, with our own rights, for each name that begins with `prefix`, until it returns
 * false. E2BIG after a million entries. */
int gate_list(struct gate *gate, int folder, const char *prefix,
              bool (*take)(void *context, const char *name), void *context);
/* Frees the first `size` bytes of the file behind any descriptor, and keeps its length. */
int gate_punch(struct gate *gate, int handle, u64 size);

/* A non-blocking connection to a Unix socket. ECONNREFUSED also if another process listens. */
int gate_connect(struct gate *gate, int folder, const char *name);
/* Deadlines are monotonic_ns values, and give ETIMEDOUT. */
int gate_send(int socket, const void *data, size_t size, u64 deadline);
/* Returns the number of bytes, which is below `size` only if the process closed its end. */
int gate_receive(int socket, void *data, size_t size, u64 deadline);
/* ESRCH once the process is gone, even if its pid is in use again. */
int gate_signal(struct gate *gate, int signal);

/* A descriptor for the memory of a process or thread, until it exits or executes. It works where
 * process_vm_readv is denied. */
int gate_memory_open(pid_t pid);
/* Returns how many bytes could be read: fewer than `size` where the mapped memory ends. */
size_t gate_memory_read(int memory, u64 address, void *out, size_t size);
/* After a short read: whether the process has exited or executed, and no address is good. */
bool gate_memory_is_gone(int memory);

static inline bool gate_memory_read_all(int memory, u64 address, void *out, size_t size)
{
    return gate_memory_read(memory, address, out, size) == size;
}
