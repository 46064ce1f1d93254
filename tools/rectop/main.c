/* rectop: shows who uses the CPU, from a recording that is running. */
#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cli.h"
#include "base/file.h"
#include "os/endings.h"
#include "record/audit/readings.h"
#include "runtime/elf.h"
#include "screen.h"
#include "symbols/store/store.h"

enum {
    OPTION_STORE = 1,
    OPTION_WHILE,
    OPTION_MAX_CPU,
    PLAIN_HEIGHT = 32,
};

#define REFRESH_NS NS_PER_SECOND
#define REFRESH_MOST_NS (4 * NS_PER_SECOND)
#define RETRY_NS (250 * NS_PER_MS)

static const struct cli cli = {
    .name = "rectop",
    .help = "usage: rectop [OPTION]... FILE [-- COMMAND [ARG]...]\n"
            "Rank the containers, processes and functions of the running recording in FILE, each\n"
            "second. Off a terminal, print one plain table each time. The key s runs COMMAND.\n"
            "\n"
            "  --store DIR         where the symbols are\n"
            "  --while PID         end when PID does\n"
            "  --max-cpu PERCENT   refresh less often, to use no more of one core (10)\n"
            "\n"
            "example:\n"
            "  perfrec --pid 12 | idinject | stackwalk | spool --keep 5 recent & rectop recent\n",
    .options =
        (const struct option[]){
            {"store", required_argument, NULL, OPTION_STORE},
            {"while", required_argument, NULL, OPTION_WHILE},
            {"max-cpu", required_argument, NULL, OPTION_MAX_CPU},
            {0},
        },
};

struct top {
    pid_t driver;
    double max_cpu;
    struct live_window latest;
    struct ranking ranking;
    struct tables tables;
    struct screen screen;
    size_t problems_told;
    sigset_t while_waiting;
};

static volatile sig_atomic_t stopping;

static void take_signal(int signal_number)
{
    stopping |= signal_number != SIGWINCH && signal_number != SIGCHLD;
}

/* Under a driver the plain tables end only when it says so, after the last samples. */
static void catch_signals(struct top *top)
{
    static const int signals[] = {SIGTERM, SIGWINCH, SIGCHLD, SIGINT, SIGHUP};
    size_t count = COUNT_OF(signals) - (top->driver && !top->tables.on_screen ? 2 : 0);
    sigset_t caught;
    sigemptyset(&caught);
    sigemptyset(&top->while_waiting);
    for (size_t i = 0; i < count; i++) {
        sigaction(signals[i], &(struct sigaction){.sa_handler = take_signal}, NULL);
        sigaddset(&caught, signals[i]);
    }
    sigprocmask(SIG_BLOCK, &caught, NULL);
    signal(SIGPIPE, SIG_IGN);
}

static void tell_problems(struct top *top)
{
    const struct verdict *noted = &top->ranking.noted;
    for (; top->problems_told < noted->problem_count; top->problems_told++) {
        const struct problem *problem = &noted->problems[top->problems_told];
        msg_warn("%s", problem->cause);
        if (*problem->fix)
            msg_fix("%s", problem->fix);
    }
}

static void follow_notes(struct top *top)
{
    const char *notes = getenv("PERFPIPE_NOTES");
    if (notes)
        ranking_follow_notes(&top->ranking, notes);
}

static int print_plain(struct top *top, struct error *err)
{
    struct buf out = {0};
    ranking_rank(&top->ranking, &top->latest.profile);
    tables_fit(&top->tables, PLAIN_HEIGHT);
    tables_write(&top->tables, &out);
    buf_u8(&out, '\n');
    int status = write_all(STDOUT_FILENO, out.data, out.size) < 0
                     ? fail_errno(err, "cannot write the table")
                     : 0;
    buf_free(&out);
    tell_problems(top);
    return status;
}

/* Returns 1 if there was something new. */
static int refresh(struct top *top, bool last, struct error *err)
{
    int status = live_window_advance(&top->latest, last, err);
    if (status <= 0)
        return status;
    follow_notes(top);
    ranking_add(&top->ranking, &top->latest.profile);
    top->tables.kernel_cores = readings_cores(top->latest.from, top->latest.until);
    return !top->tables.on_screen && (status = print_plain(top, err)) < 0 ? status : 1;
}

static void wait_until(const struct top *top, u64 time)
{
    u64 pause = saturating_less(time, monotonic_ns());
    struct pollfd keys = {.fd = top->tables.on_screen ? top->screen.terminal.keys_fd : -1,
                          .events = POLLIN};
    ppoll(&keys, 1,
          &(struct timespec){(time_t)(pause / NS_PER_SECOND), (long)(pause % NS_PER_SECOND)},
          &top->while_waiting);
}

static int run(struct top *top, struct error *err)
{
    int status = 0;
    for (u64 next = monotonic_ns() + REFRESH_NS; status >= 0 && !stopping && !top->screen.quit;) {
        if (top->tables.on_screen)
            screen_draw(&top->screen);
        wait_until(top, next);
        if (top->driver && !proc_alive(top->driver))
            return 0;
        if (top->tables.on_screen)
            screen_attend(&top->screen);
        u64 now = monotonic_ns(), before = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        if (now < next || stopping)
            continue;
        status = top->screen.paused ? 0 : refresh(top, false, err);
        u64 rest =
            (u64)((double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - before) * 100 / top->max_cpu);
        next = now + MIN(MAX(rest, status ? REFRESH_NS : RETRY_NS), REFRESH_MOST_NS);
    }
    return status < 0 || top->tables.on_screen ? status : refresh(top, true, err);
}

TOOL_MAIN(rectop)
{
    struct top top = {.max_cpu = 10, .latest.until = monotonic_ns()};
    const char *store_option = NULL;
    struct error err;
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        if (option == OPTION_STORE)
            store_option = optarg;
        else if (option == OPTION_WHILE)
            top.driver = (pid_t)cli_number(1, PID_LIMIT);
        else
            top.max_cpu = fmax(cli_percent(), 0.01);
    }
    if (optind == argc)
        cli_misuse("give the file that spool writes");
    char *store = store_locate(store_option);
    runtime_add_elf_readers();
    top.latest.path = argv[optind++];
    top.latest.store = store;
    top.tables = (struct tables){.ranking = &top.ranking, .latest = &top.latest};
    top.screen = (struct screen){.ranking = &top.ranking,
                                 .tables = &top.tables,
                                 .save_command = optind < argc ? argv + optind : NULL};
    top.tables.on_screen = terminal_is_ours();
    catch_signals(&top);
    if (top.tables.on_screen)
        terminal_enter(&top.screen.terminal);

    int status = run(&top, &err);
    if (top.tables.on_screen)
        screen_end(&top.screen);
    follow_notes(&top);
    tell_problems(&top);
    ranking_free(&top.ranking);
    live_window_free(&top.latest);
    free(store);
    return status >= 0 || status == -EPIPE ? 0 : msg_report(&err);
}
