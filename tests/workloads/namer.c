/* Gives names as our own programs do, through the project's library. Numbers are hex.
 *
 * namer STORE NAME...                      prints the made-up address of each name
 * namer STORE --code PID [TIME START SIZE NAME]...   a NAME of - is an unload
 *
 * It ends as if it were killed, with nothing closed. */
#include <stdio.h>
#include <stdlib.h>

#include "runtime/names/log.h"

static u64 hex(const char *text)
{
    return strtoull(text, NULL, 16);
}

int main(int argc, char **argv)
{
    if (strcmp(argv[2], "--code") != 0) {
        struct name_log *log = name_log_for_frames(argv[1]);
        for (int i = 2; i < argc; i++)
            printf("%llx\n",
                   (unsigned long long)name_log_make_up(log, runtime_of_name(argv[i]), argv[i]));
        return 0;
    }
    struct proc_stat stat;
    pid_t pid = (pid_t)hex(argv[3]);
    if (proc_stat(pid, &stat) < 0)
        return 1;
    struct name_log *log = name_log_for_code(argv[1], &runtime_plain, pid, &stat);
    for (char **word = argv + 4; *word; word += 4)
        name_log_add(log, hex(word[0]), hex(word[1]), hex(word[2]),
                     strcmp(word[3], "-") == 0 ? NULL : word[3]);
    name_log_flush(log, UINT64_MAX);
    return 0;
}
