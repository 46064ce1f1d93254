/* Which events to ask a runtime for. Functions that return int give a negative errno on failure. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/msg.h"

struct provider {
    char *name;
    char *arguments; /* "KEY=VALUE;...", or empty */
    u64 keywords;
    u32 level;
};

/* Zero is empty. It owns the strings. */
struct providers {
    struct provider *items;
    size_t count;
    size_t capacity;
    u32 buffer_mb; /* the most that the runtime may hold for us; 0 for the usual */
    bool rundown;
    bool own_sources; /* also the EventSources that each process's assemblies define */
};

/* Adds sets and PROVIDER:KEYWORDS:LEVEL[:ARGUMENTS] items, separated by commas. */
int providers_parse(struct providers *providers, const char *text, struct error *err);
/* Copies the strings. A provider that is there already gets the wider of each setting. */
void providers_add(struct providers *providers, const struct provider *provider);
/* Adds the EventSources of the process's own assemblies. */
void providers_add_sources(struct providers *providers, pid_t pid);
void providers_free(struct providers *providers);

/* Appends the payload of the command that starts a session. */
void providers_encode(const struct providers *providers, struct buf *out);
/* Prints the variables that make a new process write these events into `folder`. */
void providers_print_environment(const struct providers *providers, const char *folder);
void providers_print_sets(void);
