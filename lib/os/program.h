/* The names by which people know a process: what ps shows, its program, and the script, module or
 * archive that an interpreter runs. share/interpreters.tsv says where a command line has that. */
#pragma once

#include "base/fields.h"
#include "os/procfs.h"

/* Zero is empty. It owns the strings. */
struct program_names {
    char comm[PROC_COMM_SIZE];
    struct words paths; /* of the program, the script and its libraries, as they were given */
    struct words words; /* the title, and short forms */
    const char *script; /* one of `paths`; or NULL */
};

/* False while it has no command line: in the middle of an exec, or once it has ended. */
bool program_names_read(pid_t pid, struct program_names *names);
/* From a command line, whose words each end in a NUL. `exe` may be NULL. */
void program_names_parse(const char *line, size_t size, const char *exe,
                         struct program_names *names);
/* A path is matched by its last parts: "app.py", "srv/app.py" or "/srv/app.py". */
bool program_is_called(const struct program_names *names, const char *wanted);
/* The one to show: the script's, or else what ps shows. */
const char *program_name(const struct program_names *names);
void program_names_free(struct program_names *names);
