#include "os/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"

#define KEPT_BYTES 4096
#define CANNOT_RUN 126

static _Noreturn void become(const char *const *argv, int output, int complaint)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    dup2(nothing, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(complaint, STDERR_FILENO);
    execv(argv[0], (char *const *)argv);
    const char *why = errno == ENOENT && access(argv[0], F_OK) == 0
                          ? "its loader or interpreter is missing"
                          : strerror(errno);
    _exit(write(STDERR_FILENO, why, strlen(why)) < 0 ? 1 : CANNOT_RUN);
}

void child_start(struct child *run, const char *const *argv)
{
    int output[2] = {-1, -1}, complaint[2] = {-1, -1};
    *run = (struct child){.pid = -1};
    if (pipe2(output, O_CLOEXEC) == 0 && pipe2(complaint, O_CLOEXEC) == 0)
        run->pid = fork();
    if (run->pid == 0)
        become(argv, output[1], complaint[1]);
    if (run->pid < 0)
        run->error = errno;
    else
        setpgid(run->pid, run->pid);
    close(output[1]);
    close(complaint[1]);
    run->fds[0] = output[0];
    run->fds[1] = complaint[0];
}

/* Whether anything was read. */
static bool gather(struct child *run, int wait_ms)
{
    struct pollfd fds[] = {{run->fds[0], POLLIN, 0}, {run->fds[1], POLLIN, 0}};
    struct buf *kept[] = {&run->output, &run->complaint};
    bool got = false;
    poll(fds, COUNT_OF(fds), wait_ms);
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        char chunk[KEPT_BYTES];
        if (!fds[i].revents)
            continue;
        ssize_t size = read(fds[i].fd, chunk, sizeof chunk);
        if (size > 0 && kept[i]->size < KEPT_BYTES) {
            buf_add(kept[i], chunk, size);
            got = true;
        } else if (size <= 0) {
            close(run->fds[i]);
            run->fds[i] = -1;
        }
    }
    return got;
}

/* It stays a zombie, so that its process group cannot become someone else's. */
static bool has_ended(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == pid;
}

void child_finish(struct child *run, u64 deadline_ns)
{
    while (!run->error && !has_ended(run->pid)) {
        if (monotonic_ns() >= deadline_ns)
            run->error = ETIMEDOUT;
        else
            gather(run, run->fds[0] < 0 && run->fds[1] < 0 ? 1 : 20);
    }
    if (run->pid > 0) {
        kill(-run->pid, SIGKILL);
        /* One that hangs in the kernel may not die, so only one that ended is waited for. */
        waitpid(run->pid, &run->status, run->error ? WNOHANG : 0);
    }
    while (gather(run, 0))
        continue;
    close(run->fds[0]);
    close(run->fds[1]);
}

bool child_run(struct child *run, const char *const *argv, u64 limit_ns)
{
    child_start(run, argv);
    child_finish(run, monotonic_ns() + limit_ns);
    return !run->error && run->status == 0;
}

/* The first line that says something; perf puts "Error:" on a line of its own. */
static void add_first_words(struct buf *out, struct buf *text)
{
    char *rest = buf_cstr(text);
    for (char *line; (line = strsep(&rest, "\n"));) {
        line += strspn(line, " \t");
        if (*line && strcmp(line, "Error:") != 0) {
            line[strnlen(line, 200)] = '\0';
            buf_puts(out, ": ");
            text_clean(out, line);
            return;
        }
    }
}

char *child_failure(struct child *run)
{
    struct buf why = {0};
    if (run->error)
        return xstrdup(run->error == ETIMEDOUT ? "timed out: it hangs, or the machine is very busy"
                                               : strerror(run->error));
    if (WIFSIGNALED(run->status))
        return xformat("crashed: signal %d (%s)", WTERMSIG(run->status),
                       strsignal(WTERMSIG(run->status)));
    if (WEXITSTATUS(run->status) == 0)
        return NULL;
    if (WEXITSTATUS(run->status) == CANNOT_RUN)
        buf_puts(&why, "cannot be run");
    else
        buf_printf(&why, "exit status %d", WEXITSTATUS(run->status));
    add_first_words(&why, run->complaint.size ? &run->complaint : &run->output);
    return buf_cstr(&why);
}

void child_free(struct child *run)
{
    buf_free(&run->output);
    buf_free(&run->complaint);
}
