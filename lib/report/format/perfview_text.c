#include "report/format/perfview_text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "runtime/runtime.h"

/* The parser can look back only some 256 bytes, over a module or over an event's details. */
enum {
    COMM_MAX = 60,
    EVENT_MAX = 100,
    MODULE_MAX = 200,
};

/* The parser reads Latin-1 and most other readers UTF-8, so only ASCII is safe. `text` is clean. */
static char *to_ascii(const char *text)
{
    struct buf out = {0};
    while (*text) {
        u32 code = utf8_next(&text);
        if (code < 0x80)
            buf_u8(&out, (u8)code);
        else
            buf_printf(&out, "<U+%04X>", code);
    }
    return buf_cstr(&out);
}

static void replace(char *text, const char *unwanted)
{
    while ((text = strpbrk(text, unwanted)))
        *text = '_';
}

/* The parser takes the first digit after a space for the pid, and has special cases for a name
 * that begins like a number or a comment. */
static char *comm_of(const struct profile *profile, const struct profile_source *source)
{
    char *name = to_ascii(profile_label_of(profile, source->thread_label));
    bool unnamed = name[0] == ':' && !strchr(name, ' ');
    bool odd_start = isdigit((u8)name[0]) || (strchr("-:# ", name[0]) && !unnamed);
    char *comm = xformat("%s%.*s", odd_start ? "_" : "", COMM_MAX, name);
    free(name);
    for (char *space = comm; (space = strchr(space, ' ')); space++)
        if (isdigit((u8)space[1]) || strchr(" [", space[1]))
            *space = '_';
    return comm;
}

void perfview_make_thread(struct buf *out, const void *context, u32 index)
{
    const struct profile *profile = context;
    const struct profile_source *source = &profile->sources[index];
    char *comm = comm_of(profile, source);
    buf_printf(out, "%s %d/%d ", comm, MAX(source->pid, 0), MAX(source->tid, 0));
    free(comm);
}

/* What follows a ':' would be read as details, and those of a tracepoint must have its fields. */
void perfview_make_event(struct buf *out, const void *context, u32 index)
{
    const struct profile *profile = context;
    char *name = to_ascii(profile->sources[index].event);
    char *colon = strrchr(name, ':');
    if (colon && colon > name && !colon[1 + strspn(colon + 1, "ukhIGHpPSDWeb")])
        *colon = '\0';
    replace(name, ": ");
    buf_printf(out, " %.*s: \n", EVENT_MAX, *name ? name : "event");
    free(name);
}

/* PerfView splits a method's name into parts when, and only when, the module's name says so. */
static void put_module(struct buf *out, const struct profile *profile,
                       const struct profile_location *location)
{
    const struct profile_function *function = &profile->functions[location->function];
    bool is_method = function->kind == FRAME_JIT && function->name;
    const char *splitting = is_method ? runtime_of_name(function->name)->perfview_module : NULL;
    if (splitting) {
        buf_puts(out, splitting);
        return;
    }
    char *name = to_ascii(function->module);
    replace(name, "()\\");
    if (strlen(name) > MODULE_MAX)
        name[MODULE_MAX] = '\0';
    size_t padding = strspn(name, " []");
    bool misread = ends_with(name, ".map") || ends_with(name, ".map]") || ends_with(name, " ") ||
                   starts_with(name + padding, "jitted-") || !name[padding];
    buf_printf(out, "%s%s", name, misread ? "_" : "");
    free(name);
}

void perfview_make_frame(struct buf *out, const void *context, u32 index)
{
    const struct profile *profile = context;
    const struct profile_location *location = &profile->locations[index];
    const struct profile_function *function = &profile->functions[location->function];
    char *name = to_ascii(function->name ? function->label : "[unknown]");
    /* Outer brackets are stripped, and the parser throws if nothing is left. */
    bool hollow = !name[strspn(name, " ()[]")];
    buf_printf(out, "\t%" PRIx64 " %s%s (", location->offset, name, hollow ? "_" : "");
    put_module(out, profile, location);
    buf_puts(out, ")\n");
    free(name);
}

void perfview_put_switch(struct buf *out, const struct profile *profile, u32 source, bool back)
{
    const struct profile_source *thread = &profile->sources[source];
    char *comm = comm_of(profile, thread);
    replace(comm, " =");
    int tid = MAX(thread->tid, 0);
    buf_printf(out,
               " sched:sched_switch: prev_comm=%s prev_pid=%d prev_prio=120 prev_state=%c ==> "
               "next_comm=%s next_pid=%d next_prio=120\n",
               back ? "swapper" : comm, back ? 0 : tid,
               back || thread->state == STATE_RUNNABLE ? 'R' : 'S', back ? comm : "swapper",
               back ? tid : 0);
    free(comm);
}
