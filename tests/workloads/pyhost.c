/* A program with CPython inside it, which runs a script on a thread of its own. */
#include <pthread.h>

int Py_BytesMain(int argc, char **argv);

static int count;

static void *host_thread(void *arguments)
{
    return Py_BytesMain(count, arguments) ? arguments : NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    count = argc;
    pthread_create(&thread, NULL, host_thread, argv);
    return pthread_join(thread, NULL);
}
