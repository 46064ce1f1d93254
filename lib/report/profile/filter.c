#include "report/profile/filter.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "os/containers.h"
#include "report/profile/verdict.h"

enum {
    COMM_MAX = 15, /* the kernel cuts a name to this */
    CHOICES_MAX = 10
};

typedef bool item_test(const char *item, size_t length, const char *text);

static bool is_exact(const char *item, size_t length, const char *text)
{
    return length == strlen(text) && memcmp(item, text, length) == 0;
}

static bool is_cut_to(const char *item, size_t length, const char *text)
{
    return length > COMM_MAX && is_exact(item, COMM_MAX, text);
}

static bool is_same(const char *item, size_t length, const char *text)
{
    return is_exact(item, length, text) || is_cut_to(item, length, text);
}

static bool is_container_named(const char *item, size_t length, const char *text)
{
    char *wanted = xstrndup(item, length);
    bool matches = container_name_matches(text, wanted);
    free(wanted);
    return matches;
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

bool filter_keeps_all(const struct profile_filter *filter)
{
    return !filter->processes && !filter->threads && !filter->containers &&
           range_is_whole(&filter->range);
}

bool filter_wants(const struct profile_filter *filter, const struct profile *profile,
                  const struct profile_source *source)
{
    const char *thread = profile_label_of(profile, source->thread_label);
    const char *container = profile_container(profile, source);
    const char *name = profile_container_name(profile, source);
    /* A thread's name picks it too, as with perf's --comms. */
    return (list_has_task(filter->processes, source->process_name, source->pid) ||
            list_has(filter->processes, is_same, thread)) &&
           list_has_task(filter->threads, thread, source->tid) &&
           (!filter->containers ||
            (container && list_has(filter->containers, is_front, container)) ||
            (name && list_has(filter->containers, is_container_named, name)));
}

static bool is_taken_by_cut(const char *list, const char *name)
{
    return list && list_has(list, is_cut_to, name) && !list_has(list, is_exact, name);
}

/* Lists the ids that a name took only by its front, and returns their number. */
static size_t list_cut(struct buf *ids, const char *list, bool of_processes,
                       const struct profile *profile, const char **front)
{
    struct map seen = {0};
    for (size_t i = 0; i < profile->source_count; i++) {
        const struct profile_source *source = &profile->sources[i];
        const char *name = profile_label_of(profile, source->thread_label);
        bool whole_process = of_processes && is_taken_by_cut(list, source->process_name);
        s32 id = whole_process ? source->pid : source->tid;
        if (!source->wanted || !(whole_process || is_taken_by_cut(list, name)) ||
            map_put(&seen, (u32)id)->number++)
            continue;
        *front = whole_process ? source->process_name : name;
        if (seen.count <= CHOICES_MAX)
            buf_printf(ids, "%s%d", ids->size ? ", " : "", id);
    }
    size_t count = seen.count;
    buf_puts(ids, count > CHOICES_MAX ? ", ..." : "");
    map_free(&seen);
    return count;
}

static void warn_of_cut(const char *list, bool of_processes, const struct profile *profile)
{
    struct buf ids = {0};
    const char *front = "", *option = of_processes ? "process" : "thread";
    size_t count = list_cut(&ids, list, of_processes, profile, &front);
    /* Threads are numbered at the ends of their names, so even a lone match may be another. */
    if (count > (size_t)of_processes) {
        msg_warn("the kernel keeps only %d characters of a name, so --%s '%s' takes whatever "
                 "begins '%s': %zu here",
                 COMM_MAX, option, list, front, count);
        msg_fix("choose by id, among %s", buf_cstr(&ids));
    }
    buf_free(&ids);
}

void filter_warn_of_cut_names(const struct profile_filter *filter, const struct profile *profile)
{
    warn_of_cut(filter->processes, true, profile);
    warn_of_cut(filter->threads, false, profile);
}

static void describe(struct buf *out, const struct profile_filter *filter,
                     const struct profile *profile, const struct profile_source *source)
{
    const char *container = profile_container(profile, source);
    char *label =
        container_label(container ? container : "", profile_container_name(profile, source));
    if (filter->containers)
        buf_puts(out, label);
    else if (filter->threads)
        buf_printf(out, "%s (%d)", profile_label_of(profile, source->thread_label), source->tid);
    else
        buf_printf(out, "%s (%d)", source->process_name, source->pid);
    free(label);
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
        s64 began = profile->traces[0].wall_start;
        error_fix(err, "check --event and --time: the trace is %.3f s long%s%s",
                  (double)longest / NS_PER_SECOND, began ? ", from " : "",
                  began ? range_local_time(began).text : "");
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
