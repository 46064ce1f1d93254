#include "report/live/ranking.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "os/containers.h"
#include "os/program.h"
#include "report/profile/path.h"

enum {
    NOTES_STEP_MAX = 16 << 20
};

#define SWEEP_INTERVAL (10 * NS_PER_SECOND)

struct process_time {
    char *comm;
    char *label;
    double ns;
    bool sampled; /* in the last stretch */
};

void ranking_follow_notes(struct ranking *ranking, const char *path)
{
    struct buf text = {0};
    struct stat file;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    if (fstat(fd, &file) == 0 && (u64)file.st_size < ranking->notes_read)
        ranking->notes_read = 0;
    lseek(fd, (off_t)ranking->notes_read, SEEK_SET);
    read_fd(fd, NOTES_STEP_MAX, &text);
    close(fd);
    char *lines = buf_cstr(&text), *end = strrchr(lines, '\n');
    if (end) {
        *end = '\0';
        ranking->notes_read += (u64)(end + 1 - lines);
        verdict_take_notes(&ranking->noted, lines);
    }
    buf_free(&text);
}

static char *cleaned(const char *text)
{
    struct buf clean = {0};
    text_clean(&clean, text);
    return buf_cstr(&clean);
}

static const char *container_of_source(const struct ranking *ranking,
                                       const struct profile_source *source)
{
    return map_get(&ranking->noted.containers, (u32)source->pid);
}

static char *label_of_container(const struct ranking *ranking, const char *id)
{
    if (!id)
        return xstrdup("[no container]");
    char *label = container_label(id, verdict_container_name(&ranking->noted, id)),
         *clean = cleaned(label);
    free(label);
    return clean;
}

/* An interpreter's name says little without its script's. */
static void name_process(struct process_time *process, const struct profile_source *source)
{
    struct program_names names;
    if (process->comm && strcmp(process->comm, source->process_name) == 0)
        return;
    free(process->comm);
    free(process->label);
    process->comm = xstrdup(source->process_name);
    program_names_read(source->pid, &names);
    bool adds = names.script && strcmp(names.comm, process->comm) == 0 &&
                !starts_with(program_name(&names), process->comm);
    char *label = xformat("%s%s%s (%d)", process->comm, adds ? " " : "",
                          adds ? program_name(&names) : "", source->pid);
    process->label = cleaned(label);
    free(label);
    program_names_free(&names);
}

static void free_process(struct process_time *process)
{
    free(process->comm);
    free(process->label);
    free(process);
}

static void forget_ended(struct ranking *ranking)
{
    struct map kept = {0};
    MAP_EACH(slot, &ranking->processes)
    {
        struct process_time *process = slot->pointer;
        if (process->sampled || proc_alive((pid_t)slot->key))
            map_put(&kept, slot->key)->pointer = process;
        else
            free_process(process);
    }
    map_free(&ranking->processes);
    ranking->processes = kept;
}

/* The samples of one that has just ended may still be on their way, so it must be missing twice. */
static void sweep_notes(struct ranking *ranking)
{
    if (monotonic_ns() < ranking->next_sweep)
        return;
    struct map kept = {0}, ended = {0};
    MAP_EACH(slot, &ranking->noted.containers)
    {
        bool gone = getsid((pid_t)slot->key) < 0 && errno == ESRCH;
        if (gone)
            map_put(&ended, slot->key);
        if (!gone || !map_find(&ranking->ended, slot->key))
            map_put(&kept, slot->key)->pointer = slot->pointer;
    }
    map_free(&ranking->noted.containers);
    map_free(&ranking->ended);
    ranking->noted.containers = kept;
    ranking->ended = ended;
    ranking->next_sweep = monotonic_ns() + SWEEP_INTERVAL;
}

void ranking_add(struct ranking *ranking, const struct profile *profile)
{
    MAP_EACH(slot, &ranking->processes)
    {
        ((struct process_time *)slot->pointer)->sampled = false;
    }
    for (const struct profile_row *row = profile->rows; row < profile->rows + profile->row_count;
         row++) {
        const struct profile_source *source = profile_source_of(profile, row);
        struct map_slot *slot = map_put(&ranking->processes, (u32)source->pid);
        if (!slot->pointer)
            slot->pointer = xcalloc(1, sizeof(struct process_time));
        struct process_time *process = slot->pointer;
        if (!process->sampled)
            name_process(process, source);
        process->sampled = true;
        process->ns += profile_measure(profile, row);
        map_put(&ranking->containers, (uintptr_t)container_of_source(ranking, source))->number +=
            (u64)profile_measure(profile, row);
    }
    forget_ended(ranking);
    sweep_notes(ranking);
}

static void clear_lines(struct rank_lines *lines)
{
    for (size_t i = 0; i < lines->count; i++) {
        free(lines->items[i].key);
        free(lines->items[i].label);
        free(lines->items[i].detail);
    }
    lines->count = 0;
}

struct tally {
    struct ranking *ranking;
    const struct profile *profile;
    struct map places[RANKED_KINDS]; /* 1 + the index of a line, by a number that stands for it */
    struct map counted_in;           /* by function: 1 + the last row, so recursion counts once */
};

/* A new line has no key yet. */
static struct rank_line *line_of(struct tally *tally, enum ranked kind, u64 number)
{
    struct rank_lines *lines = &tally->ranking->lines[kind];
    struct map_slot *place = map_put(&tally->places[kind], number);
    if (!place->number) {
        GROW(lines->items, lines->capacity, lines->count + 1);
        lines->items[lines->count] = (struct rank_line){0};
        place->number = ++lines->count;
    }
    return &lines->items[place->number - 1];
}

static bool is_shown(const struct tally *tally, const struct profile_source *source,
                     const struct path *path)
{
    const struct ranking *ranking = tally->ranking;
    char *const *only = ranking->only;
    const char *id = container_of_source(ranking, source), *text = ranking->text;
    if ((only[RANKED_CONTAINERS] && strcmp(only[RANKED_CONTAINERS], id ? id : "") != 0) ||
        (only[RANKED_PROCESSES] && strtol(only[RANKED_PROCESSES], NULL, 10) != source->pid))
        return false;
    const struct process_time *process = map_get(&ranking->processes, (u32)source->pid);
    const char *name = id ? verdict_container_name(&ranking->noted, id) : NULL;
    bool passes = !only[RANKED_FUNCTIONS];
    bool fits = !text || strcasestr(process->label, text) || (id && starts_with(id, text)) ||
                (name && strcasestr(name, text));
    for (size_t level = 0; level < path->depth && !(passes && fits); level++) {
        const char *label = profile_label_of(tally->profile, path->functions[level]);
        passes = passes || strcmp(label, only[RANKED_FUNCTIONS]) == 0;
        fits = fits || strcasestr(label, text);
    }
    return passes && fits;
}

static void count_owners(struct tally *tally, const struct profile_source *source, double ns)
{
    const struct ranking *ranking = tally->ranking;
    const char *id = container_of_source(ranking, source);
    struct rank_line *line = line_of(tally, RANKED_CONTAINERS, (uintptr_t)id);
    const struct map_slot *total = map_find(&ranking->containers, (uintptr_t)id);
    if (!line->key)
        *line = (struct rank_line){xstrdup(id ? id : ""), label_of_container(ranking, id),
                                   .total_ns = total ? (double)total->number : 0};
    line->ns += ns;

    const struct process_time *process = map_get(&ranking->processes, (u32)source->pid);
    line = line_of(tally, RANKED_PROCESSES, (u32)source->pid);
    if (!line->key)
        *line = (struct rank_line){xformat("%d", source->pid), xstrdup(process->label),
                                   id ? label_of_container(ranking, id) : NULL,
                                   .total_ns = process->ns};
    line->ns += ns;
}

static void count_functions(struct tally *tally, size_t row, const struct path *path, double ns)
{
    for (size_t level = 0; level < path->depth; level++) {
        const struct profile_function *function =
            &tally->profile->functions[path->functions[level]];
        struct rank_line *line = line_of(tally, RANKED_FUNCTIONS, path->functions[level]);
        struct map_slot *counted = map_put(&tally->counted_in, path->functions[level]);
        if (!line->key)
            *line = (struct rank_line){.key = xstrdup(function->label),
                                       .label = xstrdup(function->label),
                                       .detail = xstrdup(function->module)};
        line->total_ns += counted->number == row + 1 ? 0 : ns;
        line->ns += level + 1 == path->depth ? ns : 0;
        counted->number = row + 1;
    }
}

static int most_first(const void *left, const void *right)
{
    const struct rank_line *a = left, *b = right;
    if (a->ns != b->ns)
        return a->ns > b->ns ? -1 : 1;
    if (a->total_ns != b->total_ns)
        return a->total_ns > b->total_ns ? -1 : 1;
    return strcmp(a->label, b->label);
}

void ranking_rank(struct ranking *ranking, const struct profile *profile)
{
    struct tally tally = {.ranking = ranking, .profile = profile};
    struct paths paths = paths_of(profile, PATH_BY_LABEL);
    for (size_t kind = 0; kind < RANKED_KINDS; kind++)
        clear_lines(&ranking->lines[kind]);
    ranking->ns = ranking->shown_ns = 0;
    for (size_t i = 0; i < profile->row_count; i++) {
        const struct profile_row *row = &profile->rows[i];
        const struct profile_source *source = profile_source_of(profile, row);
        double ns = profile_measure(profile, row);
        ranking->ns += ns;
        if (!row->amount || !is_shown(&tally, source, &paths.all[paths.of_row[i]]))
            continue;
        ranking->shown_ns += ns;
        count_owners(&tally, source, ns);
        count_functions(&tally, i, &paths.all[paths.of_row[i]], ns);
    }
    struct rank_lines *containers = &ranking->lines[RANKED_CONTAINERS];
    if (containers->count == 1 && !*containers->items[0].key)
        clear_lines(containers);
    for (size_t kind = 0; kind < RANKED_KINDS; kind++) {
        if (ranking->lines[kind].count)
            qsort(ranking->lines[kind].items, ranking->lines[kind].count, sizeof(struct rank_line),
                  most_first);
        map_free(&tally.places[kind]);
    }
    map_free(&tally.counted_in);
    paths_free(&paths);
}

void ranking_free(struct ranking *ranking)
{
    for (size_t kind = 0; kind < RANKED_KINDS; kind++) {
        clear_lines(&ranking->lines[kind]);
        free(ranking->lines[kind].items);
        free(ranking->only[kind]);
    }
    MAP_EACH(slot, &ranking->processes)
    {
        free_process(slot->pointer);
    }
    free(ranking->text);
    map_free(&ranking->processes);
    map_free(&ranking->containers);
    map_free(&ranking->ended);
    verdict_free(&ranking->noted);
}
