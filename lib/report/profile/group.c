#include "report/profile/group.h"

#include <stdlib.h>

#include "os/containers.h"
#include "report/profile/verdict.h"

static char *task_text(const char *name, s32 id, bool by_name)
{
    return by_name ? xstrdup(name) : xformat("%s (%d)", name, id);
}

u32 group_label(struct profile *profile, const struct profile_source *source, bool by_name)
{
    const char *container = profile_container(profile, source);
    const char *name = profile_container_name(profile, source);
    char *text;
    switch (profile->grouping) {
    case GROUP_CONTAINER:
        text = !container        ? xstrdup("[no container]")
               : by_name && name ? xstrdup(name)
                                 : container_label(container, name);
        break;
    case GROUP_PROCESS:
        text = task_text(*source->process_name ? source->process_name : "?", source->pid, by_name);
        break;
    case GROUP_THREAD:
        text = task_text(profile_label_of(profile, source->thread_label), source->tid, by_name);
        break;
    default:
        return source->thread_label;
    }
    u32 label = profile_label(profile, text, FRAME_LABEL);
    free(text);
    return label;
}
