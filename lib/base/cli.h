/* What every tool's entry function shares: options, help, misuse and the final check of stdout.
 * This is the tools' own top layer, so it may exit. */
#pragma once

#include <getopt.h>

#include "base/msg.h"

/* Declares and opens a tool's entry function: TOOL_MAIN(idinject) { ... } */
#define TOOL_MAIN(name)                     \
    int name##_main(int argc, char **argv); \
    int name##_main(int argc, char **argv)

struct cli {
    const char *name;
    const char *help;             /* "usage: ...", the options and an example */
    const struct option *options; /* ends with a zero entry; --help and --version are added */
    const char *short_options;    /* as for getopt; may be NULL */
};

/* The next option's `val` (with optarg), or -1; the operands then start at optind. It answers
 * --help and --version, and refuses an unknown option, by exiting. */
int cli_next(const struct cli *cli, int argc, char **argv);

/* Prints the message and a hint, and exits 2. */
_Noreturn void cli_misuse(const char *format, ...) PRINTF(1, 2);

/* Each parses optarg for the option that cli_next just returned, or reports misuse. */
u64 cli_number(u64 least, u64 most);
u64 cli_seconds(void); /* a duration above zero, as nanoseconds */
double cli_percent(void);
u64 cli_size(void);

/* A stream tool's FILE operand, or NULL for stdin. A second operand is misuse, and so is a
 * terminal as the input. */
const char *cli_input(int argc, char **argv);

/* Exits 2 if stdout is a terminal. */
void cli_refuse_terminal(void);

/* Whether `fd` is a terminal that takes colour, NO_COLOR considered. */
bool cli_colour(int fd);

/* When `fd` is a pipe, the first Ctrl-C is left to end its writer, and only the second quits. */
void cli_drain_on_interrupt(int fd);

/* The exit status: `status`, or 1 with a message if stdout could not be written. */
int cli_finish(int status);
