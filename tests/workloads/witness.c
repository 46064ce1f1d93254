/* usage: witness SOCKET FILE...
 * Prints "ready". At SIGTERM it prints a line for each time that the kernel saw one of the files
 * opened, read, changed or removed, or anything connect to SOCKET, which only root may. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* Older kernels also report O_PATH, which opens nothing. */
static int reports_true_opens(const char *path)
{
    struct inotify_event event;
    int probe = inotify_init1(IN_NONBLOCK);
    inotify_add_watch(probe, path, IN_OPEN);
    close(open(path, O_PATH));
    return read(probe, &event, sizeof event) < 0;
}

int main(int argc, char **argv)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", argv[1]);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    umask(077);
    if (argc < 3 || bind(listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener, 64) < 0)
        return 1;
    unsigned mask = IN_ACCESS | IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF | IN_DELETE_SELF |
                    (reports_true_opens(argv[2]) ? IN_OPEN : 0);
    int watcher = inotify_init1(IN_NONBLOCK), number;
    for (int i = 2; i < argc; i++)
        if (inotify_add_watch(watcher, argv[i], mask) != i - 1)
            return 1;
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    puts("ready");
    fflush(stdout);
    sigwait(&ending, &number);
    for (struct inotify_event event; read(watcher, &event, sizeof event) > 0;)
        printf("%s: event %#x\n", argv[event.wd + 1], event.mask);
    while (accept(listener, NULL, NULL) >= 0)
        printf("%s: connected\n", argv[1]);
    return 0;
}
