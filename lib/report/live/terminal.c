#include "report/live/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"

/* The other screen, with no cursor and no wrapping; and back. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[m\033[?7h\033[?25h\033[?1049l"

bool terminal_is_ours(void)
{
    const char *kind = getenv("TERM");
    return !(kind && strcmp(kind, "dumb") == 0) && tcgetpgrp(STDOUT_FILENO) == getpgrp();
}

void terminal_enter(struct terminal *terminal)
{
    *terminal = (struct terminal){0};
    tcgetattr(STDOUT_FILENO, &terminal->found);
    terminal->keys_fd = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (terminal->keys_fd < 0)
        terminal->keys_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    struct termios raw = terminal->found;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    raw.c_cc[VMIN] = raw.c_cc[VTIME] = 0;
    raw.c_cc[VSUSP] = raw.c_cc[VQUIT] = _POSIX_VDISABLE;
    tcsetattr(STDOUT_FILENO, TCSANOW, &raw);
    write_all(STDOUT_FILENO, ENTER, strlen(ENTER));
}

void terminal_leave(struct terminal *terminal)
{
    write_all(STDOUT_FILENO, LEAVE, strlen(LEAVE));
    tcsetattr(STDOUT_FILENO, TCSAFLUSH, &terminal->found);
    close(terminal->keys_fd);
}

void terminal_size(size_t *width, size_t *height)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    *width = size.ws_col ? size.ws_col : 80;
    *height = size.ws_row ? size.ws_row : 24;
}

void terminal_show(const struct buf *lines)
{
    struct buf out = {0};
    buf_puts(&out, "\033[H\033[2K");
    /* A newline after the last line would scroll. */
    for (size_t i = 0; i + 1 < lines->size; i++) {
        if (lines->data[i] == '\n')
            buf_puts(&out, "\r\n\033[2K");
        else
            buf_u8(&out, lines->data[i]);
    }
    write_all(STDOUT_FILENO, out.data, out.size);
    buf_free(&out);
}

/* A special key sends ESC, '[' or 'O', any numbers, and a letter or '~', all at once. */
static int take_sequence(struct terminal *terminal)
{
    u8 last = 0;
    for (terminal->typed_at++; terminal->typed_at < terminal->typed_size && last < '@';)
        last = terminal->typed[terminal->typed_at++];
    return last == 'A' ? KEY_UP : last == 'B' ? KEY_DOWN : KEY_NONE;
}

int terminal_key(struct terminal *terminal)
{
    if (terminal->typed_at == terminal->typed_size) {
        struct pollfd keys = {.fd = terminal->keys_fd, .events = POLLIN};
        if (poll(&keys, 1, 0) <= 0)
            return KEY_NONE;
        ssize_t got = read(keys.fd, terminal->typed, sizeof terminal->typed);
        if (got <= 0)
            return keys.revents != POLLIN || (got < 0 && errno != EINTR) ? KEY_GONE : KEY_NONE;
        terminal->typed_at = 0;
        terminal->typed_size = (size_t)got;
    }
    u8 byte = terminal->typed[terminal->typed_at++];
    u8 next = terminal->typed_at < terminal->typed_size ? terminal->typed[terminal->typed_at] : 0;
    if (byte == KEY_ESCAPE && (next == '[' || next == 'O')) {
        int key = take_sequence(terminal);
        return key ? key : terminal_key(terminal);
    }
    return byte == '\r' ? KEY_ENTER : byte == '\b' ? KEY_BACKSPACE : byte;
}
