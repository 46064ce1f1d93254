#include "record/recorder.h"

#include <string.h>

#define EACH_RECORDER(X) \
    X(builtin)           \
    X(perf)              \
    X(ptrace)            \
    X(memory)            \
    X(bpf)

#define DECLARE(name) extern const struct recorder recorder_##name;
#define ROW(name) &recorder_##name,

EACH_RECORDER(DECLARE)

const struct recorder *const recorders[] = {EACH_RECORDER(ROW) NULL};

const struct recorder *recorder_named(const char *name)
{
    const struct recorder *const *row = recorders;
    while (*row && strcmp((*row)->name, name) != 0)
        row++;
    return *row;
}
