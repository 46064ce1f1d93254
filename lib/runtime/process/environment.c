#include "runtime/process/environment.h"

const char *environment_get(struct buf *environment, const char *name)
{
    size_t length = strlen(name);
    WORDS_EACH(entry, environment)
    {
        if (strncmp(entry, name, length) == 0 && entry[length] == '=')
            return entry[length + 1] ? entry + length + 1 : NULL;
    }
    return NULL;
}
