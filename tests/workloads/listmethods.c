/* usage: listmethods PID
 * Prints what lib/runtime/dotnet/methods.h tells of a .NET process, until that ends or until TERM:
 * "TIME START SIZE NAME", with "-" for no name, and "listed" once the first listing is in. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/dotnet/methods.h"
#include "runtime/dotnet/unloading.h"

static pid_t pid;
static volatile sig_atomic_t stopping;

static void stop(int signal)
{
    stopping = signal;
}

static void print(void *context, const struct dotnet_method *method)
{
    fprintf(context, "%" PRIu64 " %" PRIx64 " %" PRIx64 " %s\n", method->time, method->start,
            method->size, method->name ? method->name : "-");
}

static bool is_patient(void *context)
{
    return context && !stopping;
}

static int may_list(void *context, struct error *err)
{
    (void)context;
    return dotnet_check_unloading(pid, &(struct patience){.deadline = UINT64_MAX}, err);
}

int main(int count, char **words)
{
    struct error err;
    signal(SIGTERM, stop);
    struct dotnet_methods *methods;
    pid = (pid_t)strtol(words[count - 1], NULL, 10);
    struct dotnet_listener listener = {print, is_patient, may_list, stdout};
    if (dotnet_methods_start(&methods, pid, &listener, &err) < 0)
        return msg_report(&err);
    int status = 1;
    for (bool told = false; !stopping && status > 0; fflush(stdout)) {
        status = dotnet_methods_step(methods, 50, &err);
        if (!told && (told = dotnet_methods_listed(methods)))
            puts("listed");
    }
    int ending =
        dotnet_methods_stop(methods, monotonic_ns() + 20 * NS_PER_SECOND, status < 0 ? NULL : &err);
    dotnet_methods_free(methods);
    return status < 0 || ending < 0 ? msg_report(&err) : 0;
}
