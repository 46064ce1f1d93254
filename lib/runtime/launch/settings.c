#include "runtime/launch/settings.h"

#include <stdlib.h>

#include "runtime/runtime.h"

const char *launch_value(const char *variable)
{
    const char *value = getenv(variable);
    return value ? value : "";
}

void launch_prepend(const char *variable, const char *flags)
{
    const char *own = launch_value(variable);
    char *value = xformat("%s%s%s", flags, *own ? " " : "", own);
    setenv(variable, value, 1);
    free(value);
}

bool launch_list_has(const char *list, const char *name)
{
    size_t size = strlen(name);
    for (const char *at = list; at && (at = strstr(at, name)); at++)
        if ((at == list || at[-1] == ',') && (!at[size] || at[size] == ','))
            return true;
    return false;
}

void launch_add_settings(const char *command, bool recorded)
{
    char *program = runtime_find_command(command);
    struct launch launch = {program ? program : "", recorded};
    struct buf ours = {0};
    RUNTIME_EACH(runtime)
    {
        if (runtime->prepare_launch && runtime->prepare_launch(&launch))
            buf_printf(&ours, "%s%s", ours.size ? "," : "", runtime->name);
    }
    if (recorded && ours.size)
        setenv(LAUNCH_LOGS_VARIABLE, buf_cstr(&ours), 1);
    buf_free(&ours);
    free(program);
}
