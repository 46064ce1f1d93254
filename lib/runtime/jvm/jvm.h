/* What the files of this folder share. */
#pragma once

#include "runtime/wake/waker.h"

extern const struct runtime_waker jvm_waker;

/* What a JVM's version and options allow. */
void jvm_inspect(struct jit_process *process, struct inspection *inspection);
int jvm_sample_allocations(const struct jit_process *process, const struct allocation_sink *sink,
                           struct error *err);

/* Sends a command of the attach protocol, and replaces `reply` with the front of the answer. It
 * starts the listener if that is safe. The request's folder is the JVM's /tmp. */
int hotspot_ask(const struct wake_request *request, const char *command, const char *argument,
                struct buf *reply, struct error *err);
/* What follows `mark` up to the end of its line, which the caller frees; or NULL. */
char *hotspot_reply_line(struct buf *reply, const char *mark);

/* Whether the front of an attach listener's reply has status 0. It appends the first line of the
 * message, as printable ASCII. */
bool hotspot_parse_reply(const void *data, size_t size, struct buf *message);

/* Finds a string counter, such as "java.rt.vmArgs", in the contents of a JVM's hsperfdata file.
 * The result lies inside `data`; NULL if it is not there. */
const char *hotspot_counter(const struct buf *data, const char *name);
