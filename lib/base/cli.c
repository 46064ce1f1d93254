#include "base/cli.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"

enum {
    OPTION_HELP = 0x7001,
    OPTION_VERSION,
    OPTIONS_MAX = 64
};

static const char *current_option = "";

static void add_common_options(struct option all[OPTIONS_MAX], const struct option *own)
{
    size_t count = 0;
    for (; own && own[count].name && count < OPTIONS_MAX - 3; count++)
        all[count] = own[count];
    all[count++] = (struct option){"help", no_argument, NULL, OPTION_HELP};
    all[count++] = (struct option){"version", no_argument, NULL, OPTION_VERSION};
    all[count] = (struct option){0};
}

int cli_next(const struct cli *cli, int argc, char **argv)
{
    struct option options[OPTIONS_MAX];
    add_common_options(options, cli->options);
    msg_set_tool(cli->name);

    /* getopt wants its ordering flag first, and then the ':' that tells two errors apart. */
    const char *own = cli->short_options ? cli->short_options : "";
    int flag_length = *own == '+' || *own == '-';
    char letters[2 * OPTIONS_MAX];
    snprintf(letters, sizeof letters, "%.*s:%sh", flag_length, own, own + flag_length);

    opterr = 0;
    int option = getopt_long(argc, argv, letters, options, NULL);
    if (option == OPTION_HELP || option == 'h') {
        fputs(cli->help, stdout);
        exit(cli_finish(0));
    }
    if (option == OPTION_VERSION) {
        printf("%s (perfpipe) %s\n", cli->name, PERFPIPE_VERSION);
        exit(cli_finish(0));
    }
    if (option == ':')
        cli_misuse("option '%s' needs a value", argv[optind - 1]);
    if (option == '?' && optopt > ' ' && optopt < 0x7f && !starts_with(argv[optind - 1], "--"))
        cli_misuse("unknown option '-%c'", optopt);
    if (option == '?')
        cli_misuse("unknown option '%s'", argv[optind - 1]);
    for (const struct option *known = options; known->name; known++)
        if (known->val == option)
            current_option = known->name;
    return option;
}

void cli_misuse(const char *format, ...)
{
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    msg_error("%s", text);
    fprintf(stderr, "try '%s --help'\n", msg_tool());
    exit(2);
}

u64 cli_number(u64 least, u64 most)
{
    u64 value;
    if (!parse_u64(optarg, &value) || value < least || value > most)
        cli_misuse("bad --%s '%s': not a whole number from %" PRIu64 " to %" PRIu64, current_option,
                   optarg, least, most);
    return value;
}

u64 cli_seconds(void)
{
    u64 ns;
    if (!parse_duration(optarg, &ns) || !ns)
        cli_misuse("bad --%s '%s': not a number of seconds above 0, or a time such as 500ms or 2m",
                   current_option, optarg);
    return ns;
}

double cli_percent(void)
{
    double percent;
    if (!parse_percent(optarg, &percent) || percent <= 0)
        cli_misuse("bad --%s '%s': not a percentage above 0, such as 5", current_option, optarg);
    return percent;
}

u64 cli_size(void)
{
    u64 bytes;
    if (!parse_size(optarg, &bytes) || !bytes)
        cli_misuse("bad --%s '%s': not a size such as 500M or 2G", current_option, optarg);
    return bytes;
}

const char *cli_input(int argc, char **argv)
{
    if (argc - optind > 1)
        cli_misuse("unexpected argument '%s': only one file is read", argv[optind + 1]);
    if (optind < argc && strcmp(argv[optind], "-") != 0)
        return argv[optind];
    if (isatty(STDIN_FILENO))
        cli_misuse("no input: name a file, or pipe a recording in");
    return NULL;
}

void cli_refuse_terminal(void)
{
    if (isatty(STDOUT_FILENO))
        cli_misuse("will not write binary data to a terminal: redirect or pipe the output");
}

bool cli_colour(int fd)
{
    const char *no_colour = getenv("NO_COLOR");
    const char *term = getenv("TERM");
    return isatty(fd) && !(no_colour && *no_colour) && !(term && strcmp(term, "dumb") == 0);
}

static void let_first_interrupt_pass(int signal_number)
{
    (void)signal_number;
}

void cli_drain_on_interrupt(int fd)
{
    struct stat input;
    struct sigaction action;
    if (fstat(fd, &input) < 0 || !(S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode)))
        return;
    /* A stage of the driver starts with the signal ignored, and stays so. */
    if (sigaction(SIGINT, NULL, &action) < 0 || action.sa_handler == SIG_IGN)
        return;
    action = (struct sigaction){.sa_handler = let_first_interrupt_pass,
                                .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
}

int cli_finish(int status)
{
    errno = 0;
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    struct error err;
    if (fail_errno(&err, "cannot write the output") != -EPIPE)
        msg_report(&err);
    return status ? status : 1;
}
