/* What this process may do, where it runs, and how its user can grant it more. */
#pragma once

#include "base/msg.h"

/* Whether the capability is effective, in whichever user namespace this is. One that is held
 * inside a later namespace counts for nothing with perf events and BPF. */
bool host_has_capability(int capability);
bool host_has_seccomp_filter(void);
bool host_is_virtual(void);

enum host_place {
    HOST_MACHINE,
    HOST_CONTAINER,
    HOST_POD,
};

enum host_place host_place(void);

/* Sets why->fix to the way to get capabilities ("PERFMON", "BPF,PERFMON") in this place: a docker
 * flag, a securityContext or sudo. `sysctl` ("NAME=VALUE", or NULL) would do as well. */
void host_fix_capability(struct error *why, const char *capabilities, const char *sysctl);
/* The same for a system call that the seccomp filter blocks, and Docker allows with `capability`.
 */
void host_fix_seccomp(struct error *why, const char *call, const char *capability);

/* Whether the seccomp filter kills a process that makes this call. A child takes the risk. */
bool host_seccomp_kills(void (*call)(void));
