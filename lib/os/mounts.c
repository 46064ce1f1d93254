#include "os/mounts.h"

#include "base/file.h"

enum {
    TABLE_LIMIT = 64 << 20
};

/* A space, a tab, a newline and a backslash are written as three octal digits. */
static const char *unescape(char *path)
{
    char *out = path;
    for (const char *at = path; *at; at++) {
        if (*at == '\\' && strspn(at + 1, "01234567") >= 3) {
            *out++ = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
            at += 3;
        } else {
            *out++ = *at;
        }
    }
    *out = '\0';
    return path;
}

/* A line is: ID PARENT DEVICE ROOT FOLDER OPTIONS [TAG]... - TYPE SOURCE OPTIONS */
bool mounts_next(char **text, struct mount_entry *entry)
{
    for (char *line; (line = strsep(text, "\n"));) {
        char *tail = strstr(line, " - "), *root = NULL;
        if (!tail)
            continue;
        *tail = '\0';
        tail += 3;
        for (int field = 0; field < 4; field++)
            root = strsep(&line, " ");
        char *folder = strsep(&line, " ");
        const char *type = strsep(&tail, " "), *last = tail ? strrchr(tail, ' ') : NULL;
        if (!folder)
            continue;
        *entry = (struct mount_entry){unescape(root), unescape(folder), type, last ? last + 1 : ""};
        return true;
    }
    return false;
}

char *mounts_find(const char *type)
{
    struct buf table = {0};
    struct mount_entry entry;
    char *folder = NULL;
    read_file("/proc/self/mountinfo", TABLE_LIMIT, &table);
    for (char *rest = buf_cstr(&table); !folder && mounts_next(&rest, &entry);)
        if (strcmp(entry.type, type) == 0)
            folder = xstrdup(entry.folder);
    buf_free(&table);
    return folder;
}
