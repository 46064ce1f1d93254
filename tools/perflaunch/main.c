/* perflaunch: starts a command as the user would have, but ready to be profiled. */
#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cli.h"
#include "base/file.h"
#include "base/text.h"
#include "os/procfs.h"
#include "runtime/launch/settings.h"

enum {
    OPTION_HOLD = 1,
    OPTION_IGNORE,
    OPTION_ENVIRONMENT_OF,
    OPTION_KEEP,
    OPTION_SET,
    OPTION_NO_SYMBOLS,
    OPTION_SESSION,
    OPTION_AS_OWNER_OF,
    OPTION_CHECK,
    OPTION_IGNORED,
    LAST_SIGNAL = 31,
    NO_GROUP = 65534,
};

static const struct cli cli = {
    .name = "perflaunch",
    .help = "usage: perflaunch [OPTION]... [--] COMMAND [ARG]...\n"
            "Run COMMAND with symbol output switched on for .NET, Java, Node and Python.\n"
            "\n"
            "  --hold FD              write a line to FD, and wait for SIGUSR1 before starting\n"
            "  --ignore MASK          ignore these signals, and give the rest their defaults\n"
            "  --environment-of PID   use the environment that PID started with\n"
            "  --keep PREFIX          but keep our variables that begin so; give it first\n"
            "  --set LINES            then set a NAME=VALUE from each line\n"
            "  --no-symbols           add no settings\n"
            "  --session              run it in a session of its own\n"
            "  --as-owner-of PATH     run it as the user and group that own PATH\n"
            "  --check                only say whether COMMAND can be run\n"
            "  --ignored              only print the MASK of signals that are ignored now\n"
            "\n"
            "example:\n"
            "  perf record -g -k mono -o - perflaunch node app.js | idinject | jitmapmerge | "
            "stackfmt\n",
    .options =
        (const struct option[]){
            {"hold", required_argument, NULL, OPTION_HOLD},
            {"ignore", required_argument, NULL, OPTION_IGNORE},
            {"environment-of", required_argument, NULL, OPTION_ENVIRONMENT_OF},
            {"keep", required_argument, NULL, OPTION_KEEP},
            {"set", required_argument, NULL, OPTION_SET},
            {"no-symbols", no_argument, NULL, OPTION_NO_SYMBOLS},
            {"session", no_argument, NULL, OPTION_SESSION},
            {"as-owner-of", required_argument, NULL, OPTION_AS_OWNER_OF},
            {"check", no_argument, NULL, OPTION_CHECK},
            {"ignored", no_argument, NULL, OPTION_IGNORED},
            {0},
        },
    .short_options = "+", /* options after COMMAND are its own */
};

static int print_ignored(void)
{
    u64 mask = 0;
    for (int number = 1; number <= LAST_SIGNAL; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            mask |= PROC_SIGNAL_BIT(number);
    }
    printf("%llu\n", (unsigned long long)mask);
    return cli_finish(0);
}

static void set_ignored(u64 mask)
{
    for (int number = 1; number <= LAST_SIGNAL; number++)
        signal(number, mask & PROC_SIGNAL_BIT(number) ? SIG_IGN : SIG_DFL);
}

/* A shell changes what its children inherit whenever one of its own variables has the name of an
 * exported one, and drops names that it cannot spell. */
static void take_environment(pid_t pid, const char *keep)
{
    static struct buf text; /* putenv keeps pointers into it */
    if (proc_read(pid, "environ", &text) < 0)
        return;
    buf_cstr(&text);
    char **own = environ;
    environ = NULL; /* unlike clearenv, this leaves `own` as it is */
    for (char *at = (char *)text.data; at < (char *)text.data + text.size; at += strlen(at) + 1)
        if (strchr(at, '='))
            putenv(at);
    for (; keep && own && *own; own++)
        if (starts_with(*own, keep))
            putenv(*own);
}

static void set_variables(char *lines)
{
    for (char *line; (line = strsep(&lines, "\n"));) {
        if (*line && (*line == '=' || !strchr(line, '=')))
            cli_misuse("option '--set' takes NAME=VALUE, not '%s'", line);
        if (*line)
            putenv(line);
    }
}

static int runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return errno;
    return S_ISDIR(status.st_mode) ? EISDIR : access(path, X_OK) < 0 ? errno : 0;
}

/* The errno that execvp would meet, or 0. */
static int find_command(const char *command)
{
    if (strchr(command, '/'))
        return runnable(command);
    const char *search = getenv("PATH");
    int result = ENOENT;
    for (const char *at = search ? search : "/bin:/usr/bin"; result; at++) {
        int length = (int)strcspn(at, ":");
        char *path = xformat("%.*s%s%s", length, at, length ? "/" : "", command);
        int code = runnable(path);
        free(path);
        if (!code || code == EACCES)
            result = code;
        at += length;
        if (!*at)
            break;
    }
    return result;
}

static void report(const char *command, int code)
{
    msg_error("cannot run '%s': %s", command, strerror(code));
    msg_fix("%s", code == ENOENT ? "give the command's path, and check that its interpreter exists"
                                 : "give a program that you may execute");
}

static int become_owner_of(const char *path, struct error *err)
{
    struct stat file;
    if (stat(path, &file) < 0)
        return fail_errno(err, "cannot find the owner of '%s'", path);
    /* Root's group would give that user more than they have. */
    gid_t group = file.st_uid && !file.st_gid ? NO_GROUP : file.st_gid;
    if (setgroups(0, NULL) < 0 || setgid(group) < 0 || setuid(file.st_uid) < 0)
        return fail_errno(err, "cannot become the owner of '%s'", path);
    return 0;
}

/* Returns once released. If the parent dies first, so does this, and the command never runs. */
static void hold(int fd)
{
    sigset_t release;
    sigset_t before;
    sigemptyset(&release);
    sigaddset(&release, SIGUSR1);
    sigprocmask(SIG_BLOCK, &release, &before);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* Under Yama this lets the parent's other children, and no stranger, trace the command. */
    prctl(PR_SET_PTRACER, getppid());
    const char *logs = getenv(LAUNCH_LOGS_VARIABLE);
    if (dprintf(fd, "held %s\n", logs ? logs : "") < 0) {
        msg_error("cannot write to descriptor %d: %s", fd, strerror(errno));
        exit(1);
    }
    close(fd);
    while (sigwaitinfo(&release, NULL) < 0)
        continue;
    prctl(PR_SET_PDEATHSIG, 0);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

TOOL_MAIN(perflaunch)
{
    int hold_fd = -1;
    bool symbols = true;
    bool check = false;
    const char *keep = NULL;
    const char *owned = NULL;

    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        if (option == OPTION_HOLD)
            hold_fd = (int)cli_number(0, INT_MAX);
        else if (option == OPTION_IGNORE)
            set_ignored(cli_number(0, UINT32_MAX));
        else if (option == OPTION_ENVIRONMENT_OF)
            take_environment((pid_t)cli_number(1, INT_MAX), keep);
        else if (option == OPTION_KEEP)
            keep = optarg;
        else if (option == OPTION_SET)
            set_variables(optarg);
        else if (option == OPTION_NO_SYMBOLS)
            symbols = false;
        else if (option == OPTION_SESSION)
            setsid();
        else if (option == OPTION_AS_OWNER_OF)
            owned = optarg;
        else if (option == OPTION_CHECK)
            check = true;
        else
            return print_ignored();
    }
    if (optind == argc)
        cli_misuse("no command given");
    char **command = argv + optind;

    struct error err;
    if (owned && become_owner_of(owned, &err) < 0)
        return msg_report(&err);
    if (check) {
        int code = find_command(*command);
        if (code)
            report(*command, code);
        return code != 0;
    }
    if (symbols)
        launch_add_settings(*command, hold_fd >= 0);
    if (hold_fd >= 0)
        hold(hold_fd);
    execvp(*command, command);
    int code = errno;
    report(*command, code);
    return code == ENOENT ? 127 : 126;
}
