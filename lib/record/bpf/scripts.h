/* Tells a BPF program that includes scripts.bpf.h of the interpreters among the target's processes.
 * Every function that takes `tables` does nothing for NULL. */
#pragma once

#include <sched.h>
#include <sys/types.h>

#include "base/base.h"

struct bpf_object;
struct script_tables;

/* Opens an object, and gives these CPUs a place each. NULL with errno set. */
struct bpf_object *scripts_open_object(const void *bytes, size_t size, const cpu_set_t *cpus);
/* Once it is loaded; the object is borrowed. NULL, with errno set, before Linux 5.10. */
struct script_tables *script_tables_new(struct bpf_object *object, const cpu_set_t *cpus);
void script_tables_free(struct script_tables *tables);

/* For a process that may lack a table. It is cheap enough for every sample. */
void script_tables_see(struct script_tables *tables, pid_t pid);
/* It has mapped a file, so script_tables_review will see to it. */
void script_tables_remapped(struct script_tables *tables, pid_t pid);
void script_tables_review(struct script_tables *tables);
/* It has ended, or runs another program. */
void script_tables_forget(struct script_tables *tables, pid_t pid);
