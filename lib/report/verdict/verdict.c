/* The verdict's problems and facts, and the notes that the stages left for it. */
#include "report/verdict/verdict.h"

#include <errno.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"

enum {
    NOTES_SIZE_MAX = 16 << 20,
    PROBLEMS_MAX = 1000,
};

static const char *keep(struct verdict *verdict, const char *text)
{
    u32 id = intern_string(&verdict->strings, text);
    return intern_get(&verdict->strings, id);
}

void verdict_add_problem(struct verdict *verdict, const char *code, const char *cause,
                         const char *fix)
{
    struct problem problem = {keep(verdict, code), keep(verdict, cause), keep(verdict, fix)};
    size_t alike = 0;
    for (size_t i = 0; i < verdict->problem_count; i++) {
        const struct problem *known = &verdict->problems[i];
        if (known->code == problem.code && known->cause == problem.cause)
            return;
        alike += known->code == problem.code;
    }
    if (alike && verdict->problem_count >= PROBLEMS_MAX)
        return;
    GROW(verdict->problems, verdict->problem_capacity, verdict->problem_count + 1);
    verdict->problems[verdict->problem_count++] = problem;
}

bool verdict_has_problem(const struct verdict *verdict, const char *code_prefix)
{
    for (size_t i = 0; i < verdict->problem_count; i++)
        if (starts_with(verdict->problems[i].code, code_prefix))
            return true;
    return false;
}

static void take_fact(struct verdict *verdict, const char *key, char *value)
{
    u64 pid;
    if (noted_take_fact(&verdict->accounts, key, value))
        return;
    if (strcmp(key, "container-name") == 0) {
        u32 id = intern_string(&verdict->strings, strsep(&value, " "));
        map_put(&verdict->container_names, id)->pointer =
            value ? (void *)keep(verdict, value) : NULL;
    } else if (strcmp(key, "container") != 0) {
        u32 id = intern_string(&verdict->strings, key);
        map_put(&verdict->facts, id)->pointer = (void *)keep(verdict, value);
    } else if (parse_u64(strsep(&value, " "), &pid) && value) {
        map_put(&verdict->containers, pid)->pointer = (void *)keep(verdict, value);
    }
}

void verdict_take_notes(struct verdict *verdict, char *text)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        char *kind = strsep(&line, "\t"), *key = strsep(&line, "\t"), *value = strsep(&line, "\t");
        if (value && strcmp(kind, "problem") == 0)
            verdict_add_problem(verdict, key, value, line ? line : "");
        else if (value && strcmp(kind, "fact") == 0)
            take_fact(verdict, key, value);
    }
}

int verdict_read_notes(struct verdict *verdict, const char *path, struct error *err)
{
    struct buf text = {0};
    int status = read_file(path, NOTES_SIZE_MAX, &text);
    status = status < 0 && status != -ENOENT ? fail_errno(err, "cannot read '%s'", path) : 0;
    verdict_take_notes(verdict, buf_cstr(&text));
    buf_free(&text);
    return status;
}

const char *verdict_fact(const struct verdict *verdict, const char *key)
{
    const char *value = map_get(&verdict->facts, intern_find(&verdict->strings, key, strlen(key)));
    return value && *value ? value : NULL;
}

const char *verdict_container_name(const struct verdict *verdict, const char *id)
{
    return map_get(&verdict->container_names, intern_find(&verdict->strings, id, strlen(id)));
}

bool verdict_samples_by_thread(const struct verdict *verdict)
{
    const char *by = verdict_fact(verdict, "sampled-by");
    return by && strcmp(by, "thread") == 0;
}

bool verdict_events_only(const struct verdict *verdict)
{
    return verdict_fact(verdict, "events-only") != NULL;
}

const char *verdict_recorder(const struct verdict *verdict)
{
    const char *noted = verdict_fact(verdict, "recorder");
    if (noted || !verdict->reader)
        return noted;
    return header_string(reader_header(verdict->reader), FEATURE_VERSION) ? "perf" : NULL;
}

const char *verdict_event(const struct verdict *verdict)
{
    const char *noted = verdict_fact(verdict, "event");
    if (noted || !verdict->reader)
        return noted;
    const struct stream_header *header = reader_header(verdict->reader);
    size_t most = 0;
    for (size_t i = 0; i < header->event_count; i++)
        if (verdict->event_samples[i] > verdict->event_samples[most])
            most = i;
    return header->event_count ? header->events[most]->name : NULL;
}

double verdict_share(const struct verdict *verdict, double weight)
{
    u64 all = verdict->samples - verdict->stackless_waits;
    return all ? 100.0 * weight / (double)all : 0;
}

void verdict_free(struct verdict *verdict)
{
    if (verdict->reader) {
        reader_close(verdict->reader);
        tasks_free(verdict->tasks);
    }
    free(verdict->event_samples);
    free(verdict->processes);
    free(verdict->shortfalls);
    free(verdict->problems);
    noted_free(&verdict->accounts);
    map_free(&verdict->facts);
    map_free(&verdict->containers);
    map_free(&verdict->container_names);
    intern_free(&verdict->strings);
}
