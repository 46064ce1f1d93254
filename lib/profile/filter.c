#include "profile/filter.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

enum {
    COMM_MAX = 15, /* the kernel cuts a name to this */
    SHORT_ID = 12,
    CHOICES_MAX = 10
};

bool filter_parse_range(struct profile_filter *filter, const char *text)
{
    const char *dash = strchr(text, '-');
    if (!dash || (dash == text && !dash[1]))
        return false;
    char *from = xstrndup(text, (size_t)(dash - text));
    filter->from = filter->to = 0;
    bool good = (!*from || parse_seconds(from, &filter->from)) &&
                (!dash[1] || (parse_seconds(dash + 1, &filter->to) && filter->to > filter->from));
    free(from);
    return good;
}

typedef bool item_test(const char *item, size_t length, const char *text);

static bool is_same(const char *item, size_t length, const char *text)
{
    size_t text_length = strlen(text);
    return (length == text_length || (text_length == COMM_MAX && length > COMM_MAX)) &&
           memcmp(item, text, text_length) == 0;
}

static bool is_front(const char *item, size_t length, const char *text)
{
    return length && strncmp(item, text, length) == 0;
}

/* The whole list is tried too, since a name may hold a comma. */
static bool list_has(const char *list, item_test *test, const char *text)
{
    if (test(list, strlen(list), text))
        return true;
    for (;;) {
        size_t length = strcspn(list, ",");
        if (test(list, length, text))
            return true;
        if (!list[length])
            return false;
        list += length + 1;
    }
}

static bool list_has_task(const char *list, const char *name, s32 id)
{
    char digits[16];
    snprintf(digits, sizeof digits, "%d", id);
    return !list || list_has(list, is_same, name) || list_has(list, is_same, digits);
}

bool filter_wants(const struct profile_filter *filter, const struct profile *profile,
                  const struct profile_source *source)
{
    const char *thread = profile_label_of(profile, source->thread_label);
    const char *container = profile_container(profile, source);
    /* A thread's name picks it too, as with perf's --comms. */
    return (list_has_task(filter->processes, source->process_name, source->pid) ||
            list_has(filter->processes, is_same, thread)) &&
           list_has_task(filter->threads, thread, source->tid) &&
           (!filter->containers ||
            (container && list_has(filter->containers, is_front, container)));
}

bool filter_clip(const struct profile_filter *filter, s64 *start, u64 *length)
{
    s64 end = *start + (s64)*length;
    if (filter->to && *start >= (s64)filter->to)
        return false;
    if (filter->from && *start < (s64)filter->from) {
        if (end <= (s64)filter->from)
            return false;
        *start = (s64)filter->from;
    }
    if (filter->to)
        end = MIN(end, (s64)filter->to);
    *length = (u64)(end - *start);
    return true;
}

static void describe(struct buf *out, const struct profile_filter *filter,
                     const struct profile *profile, const struct profile_source *source)
{
    const char *container = profile_container(profile, source);
    if (filter->containers)
        buf_printf(out, "%.*s", SHORT_ID, container ? container : "");
    else if (filter->threads)
        buf_printf(out, "%s (%d)", profile_label_of(profile, source->thread_label), source->tid);
    else
        buf_printf(out, "%s (%d)", source->process_name, source->pid);
}

static void suggest(const struct profile_filter *filter, const struct profile *profile,
                    struct error *err)
{
    struct intern seen = {0};
    struct buf list = {0}, item = {0};
    for (size_t i = 0; i < profile->source_count && seen.count <= CHOICES_MAX; i++) {
        item.size = 0;
        describe(&item, filter, profile, &profile->sources[i]);
        u32 known = seen.count;
        if (item.size && intern_add(&seen, item.data, item.size) == known)
            buf_printf(&list, "%s%s", known ? ", " : "",
                       known < CHOICES_MAX ? buf_cstr(&item) : "...");
    }
    if (list.size)
        error_fix(err, "choose among %s", buf_cstr(&list));
    else
        error_fix(err, "leave --container out: the trace names no container");
    intern_free(&seen);
    buf_free(&list);
    buf_free(&item);
}

int filter_explain(const struct profile_filter *filter, const struct profile *profile,
                   struct error *err)
{
    bool any_wanted = false;
    for (size_t i = 0; i < profile->source_count; i++)
        any_wanted |= profile->sources[i].wanted;
    if (any_wanted) {
        u64 longest = 0;
        for (size_t i = 0; i < profile->trace_count; i++)
            longest = MAX(longest, profile->traces[i].duration);
        fail(err, ENODATA, "no samples are left by the filters");
        error_fix(err, "check --event and --time: the trace is %.3f s long",
                  (double)longest / NS_PER_SECOND);
        return -ENODATA;
    }
    const char *lists[] = {"process",       filter->processes, "thread",
                           filter->threads, "container",       filter->containers};
    struct buf asked = {0};
    for (size_t i = 0; i < COUNT_OF(lists); i += 2)
        if (lists[i + 1])
            buf_printf(&asked, " --%s '%s'", lists[i], lists[i + 1]);
    fail(err, ENODATA, "no samples match%s", buf_cstr(&asked));
    buf_free(&asked);
    suggest(filter, profile, err);
    return -ENODATA;
}
