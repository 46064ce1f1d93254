/* The gate, against a child that is another user inside a root folder of the test's. */
#include "os/gate.h"

#include <errno.h>
#include <ftw.h>
#include <grp.h>
#include <linux/capability.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum {
    USER = 4711,
    ITS_GROUP = 4712,
    OUR_GROUP = 4713,
    HELD = 40,
};

static char word[] = "in the child";

static void make_file(const char *path, uid_t uid, gid_t gid, mode_t mode)
{
    static const char block[8192] = "text";
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0);
    CHECK(fd >= 0 && write(fd, block, sizeof block) == sizeof block);
    CHECK(fchown(fd, uid, gid) == 0 && fchmod(fd, mode) == 0);
    close(fd);
}

static void make_tree(void)
{
    umask(0);
    CHECK(mkdir("root", 0755) == 0 && mkdir("root/tmp", 01777) == 0);
    CHECK(mkdir("root/shut", 0700) == 0);
    make_file("outside", 0, 0, 0666);
    make_file("root/shut/open", 0, 0, 0644);
    make_file("root/tmp/secret", 0, 0, 0600);
    make_file("root/tmp/mapped", 0, 0, 0600);
    make_file("root/tmp/public", 0, 0, 0644);
    make_file("root/tmp/its", USER, USER, 0600);
    make_file("root/tmp/its-group", 0, ITS_GROUP, 0640);
    make_file("root/tmp/our-group", 0, OUR_GROUP, 0660);
    CHECK(symlink("../../outside", "root/tmp/up") == 0 && symlink("/tmp/its", "root/tmp/in") == 0);
    CHECK(mkfifo("root/tmp/fifo", 0666) == 0);
}

static int listen_at(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 8) == 0);
    return fd;
}

/* It answers on `line` once as root, and again once it has given up root. */
static void be_target(int line)
{
    char byte;
    gid_t group = ITS_GROUP;
    CHECK(chroot("root") == 0 && chdir("/tmp") == 0);
    CHECK(mmap(NULL, 1, PROT_READ, MAP_PRIVATE, open("mapped", O_RDONLY), 0) != MAP_FAILED);
    CHECK(write(line, "", 1) == 1 && read(line, &byte, 1) == 1);
    CHECK(setgroups(1, &group) == 0 && setgid(USER) == 0 && setuid(USER) == 0);
    prctl(PR_SET_DUMPABLE, 1);
    CHECK(dup2(open("secret", O_PATH), HELD) == HELD && dup2(open("its", O_RDONLY), HELD + 1) > 0);
    listen_at("socket");
    CHECK(write(line, "", 1) == 1);
    _exit((int)read(line, &byte, 1));
}

static int outcome(int fd)
{
    if (fd > 0)
        close(fd);
    return MIN(fd, 0);
}

static bool count_name(void *count, const char *name)
{
    (void)name;
    ++*(int *)count;
    return true;
}

static void check_reading(struct gate *gate)
{
    static const struct {
        const char *path;
        int outcome;
    } cases[] = {
        {"/tmp/its", 0},         {"/tmp/its-group", 0},    {"/tmp/public", 0},
        {"/tmp/in", 0},          {"/tmp/secret", -EACCES}, {"/tmp/our-group", -EACCES},
        {"/shut/open", -EACCES}, {"/tmp/up", -ENOENT},     {"/../outside", -ENOENT},
        {"/tmp/fifo", -EINVAL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_EQ(outcome(gate_open_file(gate, cases[i].path, NULL)), cases[i].outcome);
    int tmp = gate_resolve(gate, "/tmp"), shut = gate_resolve(gate, "/shut"), count = 0;
    CHECK_EQ(outcome(gate_open_at(gate, tmp, "in", O_RDONLY, NULL)), -EINVAL);
    CHECK_EQ(outcome(gate_open_at(gate, tmp, "../../outside", O_RDONLY, NULL)), -EINVAL);
    CHECK_EQ(gate_stat_at(gate, shut, "open", NULL), -EACCES);
    CHECK_EQ(gate_list(gate, shut, "", count_name, &count), -EACCES);
    CHECK(gate_list(gate, tmp, "its", count_name, &count) == 0 && count == 2);
    close(tmp);
    close(shut);
}

static void check_writing(struct gate *gate)
{
    struct stat info;
    int tmp = gate_resolve(gate, "/tmp");
    CHECK_EQ(outcome(gate_open_at(gate, tmp, "new", O_RDWR | O_CREAT, &info)), 0);
    CHECK(info.st_uid == USER && info.st_gid == USER);
    CHECK_EQ(outcome(gate_open_at(gate, tmp, "up", O_RDWR | O_CREAT, NULL)), -EEXIST);
    CHECK_EQ(outcome(gate_open_at(gate, tmp, "our-group", O_RDWR, NULL)), -EACCES);
    CHECK_EQ(gate_rename(gate, tmp, "new", "public"), -EPERM);
    CHECK_EQ(gate_unlink(gate, tmp, "public"), -EPERM);
    CHECK(gate_rename(gate, tmp, "new", "newer") == 0 && gate_unlink(gate, tmp, "newer") == 0);
    int public = gate_open_file(gate, "/tmp/public", NULL);
    int its = gate_open_file(gate, "/tmp/its", NULL);
    char first = 1;
    CHECK_EQ(gate_punch(gate, public, 4096), -EACCES);
    CHECK(gate_punch(gate, its, 4096) == 0 && read(its, &first, 1) == 1 && first == 0);
    close(public);
    close(its);
    close(tmp);
}

static void check_process(struct gate *gate)
{
    struct stat mapped;
    CHECK(stat("root/tmp/mapped", &mapped) == 0);
    CHECK_EQ(outcome(gate_open_mapped(gate, "/tmp/secret", mapped.st_dev, mapped.st_ino, NULL)),
             -EACCES);
    CHECK_EQ(outcome(gate_open_mapped(gate, "/tmp/mapped", mapped.st_dev, mapped.st_ino, NULL)), 0);
    CHECK_EQ(outcome(gate_open_held(gate, HELD, NULL)), -EACCES);
    CHECK_EQ(outcome(gate_open_held(gate, HELD + 1, NULL)), 0);
    int tmp = gate_resolve(gate, "/tmp");
    CHECK_EQ(outcome(gate_connect(gate, tmp, "socket")), 0);
    CHECK_EQ(outcome(gate_connect(gate, tmp, "impostor")), -ECONNREFUSED);
    CHECK_EQ(gate_signal(gate, 0), 0);
    close(tmp);
}

static void drop_capabilities(u32 dropped)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2];
    CHECK(syscall(SYS_capget, &header, sets) == 0);
    sets[0].effective &= ~dropped;
    sets[0].permitted &= ~dropped;
    CHECK(syscall(SYS_capset, &header, sets) == 0);
}

/* Capabilities belong to a thread, so these two leave the rest of the test as it was. */
static void *without_ptrace(void *pid)
{
    drop_capabilities(1U << CAP_SYS_PTRACE);
    struct gate *gate = gate_open(*(pid_t *)pid);
    for (int i = 0; i < 20; i++)
        check_reading(gate);
    check_writing(gate);
    check_process(gate);
    gate_close(gate);
    return NULL;
}

static void *without_setuid(void *pid)
{
    drop_capabilities(1U << CAP_SETUID | 1U << CAP_SETGID);
    struct gate *gate = gate_open(*(pid_t *)pid);
    check_reading(gate);
    int tmp = gate_resolve(gate, "/tmp");
    CHECK_EQ(gate_unlink(gate, tmp, "its"), -EPERM);
    CHECK_EQ(gate_open_at(gate, tmp, "new", O_RDWR | O_CREAT, NULL), -EPERM);
    CHECK_EQ(gate_open_at(gate, tmp, "its", O_RDWR, NULL), -EPERM);
    CHECK_EQ(gate_connect(gate, tmp, "socket"), -EPERM);
    CHECK_EQ(gate_signal(gate, 0), -EPERM);
    close(tmp);
    gate_close(gate);
    return NULL;
}

static void check_still_ourselves(void)
{
    gid_t group = 0;
    CHECK_EQ(outcome(open("root/tmp/its", O_RDWR)), 0);
    CHECK(geteuid() == 0 && getgroups(1, &group) == 1 && group == OUR_GROUP);
}

static void check_threads(pid_t pid)
{
    pthread_t first, second;
    pthread_create(&first, NULL, without_ptrace, &pid);
    pthread_create(&second, NULL, without_setuid, &pid);
    while (pthread_tryjoin_np(first, NULL) != 0)
        check_still_ourselves();
    pthread_join(second, NULL);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    return remove(path);
}

int main(void)
{
    gid_t group = OUR_GROUP;
    if (geteuid() != 0 || setgroups(1, &group) < 0)
        return puts("skipped: only root can be another user") < 0;
    char folder[] = "/tmp/gate-test.XXXXXX", byte, copy[sizeof word];
    int line[2];
    CHECK(mkdtemp(folder) && chdir(folder) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, line) == 0);
    make_tree();
    listen_at("root/tmp/impostor");
    pid_t pid = fork();
    close(line[pid != 0]);
    if (pid == 0)
        be_target(line[1]);

    CHECK(read(line[0], &byte, 1) == 1);
    struct gate *gate = gate_open(pid);
    CHECK_EQ(outcome(gate_open_file(gate, "/tmp/its", NULL)), 0);
    CHECK_EQ(outcome(gate_open_file(gate, "/tmp/secret", NULL)), 0);
    CHECK(write(line[0], "", 1) == 1 && read(line[0], &byte, 1) == 1);
    check_reading(gate);
    check_writing(gate);
    check_process(gate);
    check_still_ourselves();
    check_threads(pid);

    int memory = gate_memory_open(pid);
    CHECK(gate_memory_read_all(memory, (uintptr_t)word, copy, sizeof copy));
    CHECK_STR(copy, word);
    CHECK(!gate_memory_read(memory, 8, copy, 1) && !gate_memory_read(memory, UINT64_MAX, copy, 1));
    CHECK(!gate_memory_is_gone(memory));

    close(line[0]);
    CHECK(waitpid(pid, NULL, 0) == pid);
    CHECK(gate_memory_is_gone(memory));
    CHECK_EQ(gate_signal(gate, 0), -ESRCH);
    check_reading(gate);
    check_writing(gate);
    gate_close(gate);
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
