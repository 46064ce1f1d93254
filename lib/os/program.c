#include "os/program.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum {
    LINE_LIMIT = 256 << 10, /* a class path can be long */
    PATHS_MAX = 1024,
};

static const struct interpreter {
    const char *programs;
    const char *with_value;
    const char *with_files;
    const char *without_script;
    const char *passed_over;
} interpreters[] = {
#include "interpreters.inc"
};

static bool is_among(const char *patterns, const char *word)
{
    char pattern[64];
    for (size_t length; *patterns; patterns += length + (patterns[length] == ' ')) {
        length = strcspn(patterns, " ");
        snprintf(pattern, sizeof pattern, "%.*s", (int)length, patterns);
        if (strcmp(pattern, "-") != 0 && fnmatch(pattern, word, 0) == 0)
            return true;
    }
    return false;
}

static const struct interpreter *find_interpreter(const struct words *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        for (size_t row = 0; row < COUNT_OF(interpreters); row++)
            if (is_among(interpreters[row].programs, path_leaf(paths->items[i])))
                return &interpreters[row];
    return NULL;
}

static void add_files(struct words *paths, const char *list)
{
    for (size_t length; *list && paths->count < PATHS_MAX; list += length + (list[length] == ':')) {
        length = strcspn(list, ":");
        words_add(paths, "%.*s", (int)length, list);
    }
}

/* "orders.jar" is also "orders", and the class "com.shop.Orders" is "Orders". */
static void add_script(struct program_names *names, const char *script)
{
    const char *leaf = path_leaf(script), *dot = strrchr(leaf, '.');
    words_add(&names->paths, "%s", script);
    names->script = names->paths.items[names->paths.count - 1];
    if (dot && isupper((u8)dot[1]))
        words_add(&names->words, "%s", dot + 1);
    else if (dot)
        words_add(&names->words, "%.*s", (int)(dot - leaf), leaf);
}

static void find_script(struct program_names *names, const struct interpreter *interpreter,
                        const char *word, const char *end)
{
    for (const char *option = ""; word < end; word += strlen(word) + 1) {
        bool lists_files = is_among(interpreter->with_files, option);
        if (lists_files)
            add_files(&names->paths, word);
        if (lists_files || (!strchr(option, '=') && is_among(interpreter->with_value, option))) {
            option = "";
        } else if (strcmp(word, "-") == 0 || is_among(interpreter->without_script, word)) {
            return;
        } else if (!*word || *word == '-' || is_among(interpreter->passed_over, word)) {
            option = word;
        } else {
            add_script(names, word);
            return;
        }
    }
}

void program_names_parse(const char *line, size_t size, const char *exe,
                         struct program_names *names)
{
    /* A server may write a title there, such as "nginx: worker process". */
    size_t length = strlen(line), first = strcspn(line, ": ");
    while (length && line[length - 1] == ' ')
        length--;
    bool is_title = first < length && *line != '/';
    words_add(is_title ? &names->words : &names->paths, "%.*s", (int)length, line);
    if (is_title)
        words_add(&names->words, "%.*s", (int)first, line);
    if (exe) {
        static const char mark[] = " (deleted)";
        words_add(&names->paths, "%.*s",
                  (int)(strlen(exe) - (ends_with(exe, mark) ? strlen(mark) : 0)), exe);
    }
    const struct interpreter *interpreter = is_title ? NULL : find_interpreter(&names->paths);
    if (interpreter)
        find_script(names, interpreter, line + strlen(line) + 1, line + size);
}

bool program_names_read(pid_t pid, struct program_names *names)
{
    struct buf line = {0};
    *names = (struct program_names){0};
    proc_comm(pid, names->comm);
    int fd = proc_open(pid, "cmdline", O_RDONLY);
    if (fd >= 0) {
        read_fd(fd, LINE_LIMIT, &line);
        close(fd);
    }
    bool found = line.size > 0;
    char *exe = found ? proc_link(pid, "exe") : NULL;
    if (found)
        program_names_parse(buf_cstr(&line), line.size, exe, names);
    free(exe);
    buf_free(&line);
    return found;
}

static bool path_ends_in(const char *path, const char *wanted)
{
    if (starts_with(wanted, "./"))
        wanted += 2;
    size_t rest = strlen(path) - strlen(wanted);
    return ends_with(path, wanted) && (!rest || path[rest - 1] == '/');
}

bool program_is_called(const struct program_names *names, const char *wanted)
{
    bool found = strcmp(names->comm, wanted) == 0;
    for (size_t i = 0; !found && i < names->paths.count; i++)
        found = path_ends_in(names->paths.items[i], wanted);
    for (size_t i = 0; !found && i < names->words.count; i++)
        found = strcmp(names->words.items[i], wanted) == 0;
    return found;
}

const char *program_name(const struct program_names *names)
{
    return names->script ? path_leaf(names->script) : names->comm;
}

void program_names_free(struct program_names *names)
{
    words_free(&names->paths);
    words_free(&names->words);
}
