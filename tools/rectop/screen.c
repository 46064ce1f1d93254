#include "screen.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum {
    TYPED_MAX = 200,
    SAID_MAX = 64 << 10,
};

static void set_status(struct screen *screen, const char *text)
{
    free(screen->status);
    screen->status = text ? xstrndup(text, strcspn(text, "\n")) : NULL;
}

static void begin_saving(struct screen *screen)
{
    if (screen->saver || !screen->save_command)
        return;
    screen->saver_fd = memfd_create("messages", MFD_CLOEXEC);
    pid_t child = screen->saver_fd < 0 ? -1 : fork();
    if (child == 0) {
        dup2(screen->saver_fd, STDOUT_FILENO);
        dup2(screen->saver_fd, STDERR_FILENO);
        /* A Ctrl-C that ends the table must not cost the archive. */
        signal(SIGINT, SIG_IGN);
        sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
        execvp(screen->save_command[0], screen->save_command);
        perror(screen->save_command[0]);
        _exit(127);
    }
    if (child < 0 && screen->saver_fd >= 0)
        close(screen->saver_fd);
    screen->saver = MAX(child, 0);
    set_status(screen,
               child < 0 ? "cannot start saving: no process or descriptor is left" : "saving...");
}

static void end_saving(struct screen *screen, int options)
{
    if (!screen->saver || waitpid(screen->saver, NULL, options) == 0)
        return;
    size_t before = screen->said.size;
    lseek(screen->saver_fd, 0, SEEK_SET);
    read_fd(screen->saver_fd, SAID_MAX, &screen->said);
    close(screen->saver_fd);
    screen->saver = 0;
    set_status(screen, buf_cstr(&screen->said) + before);
}

static void narrow(struct screen *screen)
{
    enum ranked kind;
    const struct rank_line *line = tables_chosen(screen->tables, &kind);
    if (!line)
        return;
    if (!screen->ranking->only[kind])
        screen->narrowed[screen->narrowed_count++] = kind;
    free(screen->ranking->only[kind]);
    free(screen->narrowed_labels[kind]);
    screen->ranking->only[kind] = xstrdup(line->key);
    screen->narrowed_labels[kind] = xstrdup(line->label);
    screen->tables->cursor = 0;
}

static void set_text(struct screen *screen)
{
    free(screen->ranking->text);
    screen->ranking->text = screen->typed.size ? xstrdup(buf_cstr(&screen->typed)) : NULL;
}

static void widen(struct screen *screen)
{
    if (screen->typed.size) {
        screen->typed.size = 0;
        set_text(screen);
    } else if (screen->narrowed_count) {
        char **only = &screen->ranking->only[screen->narrowed[--screen->narrowed_count]];
        free(*only);
        *only = NULL;
    }
}

static void type(struct screen *screen, int key)
{
    struct buf *typed = &screen->typed;
    if (key == KEY_BACKSPACE) {
        while (typed->size && (typed->data[--typed->size] & 0xc0) == 0x80)
            continue;
    } else if (key == KEY_ENTER || key == KEY_ESCAPE) {
        typed->size = key == KEY_ENTER ? typed->size : 0;
        screen->typing = false;
    } else if (key >= ' ' && key < KEY_UP && typed->size < TYPED_MAX) {
        buf_u8(typed, (u8)key);
    }
    set_text(screen);
}

static void obey(struct screen *screen, int key)
{
    struct tables *tables = screen->tables;
    if (!screen->saver)
        set_status(screen, NULL);
    if (key == KEY_UP || key == 'k')
        tables->cursor -= tables->cursor > 0;
    else if (key == KEY_DOWN || key == 'j')
        tables->cursor++;
    else if (key == KEY_ENTER)
        narrow(screen);
    else if (key == KEY_ESCAPE || key == KEY_BACKSPACE)
        widen(screen);
    else if (key == 's')
        begin_saving(screen);
    screen->typing = key == '/';
    screen->paused ^= key == ' ';
    screen->quit = key == 'q';
}

static void put_cleaned(const struct screen *screen, struct buf *text, struct buf *out)
{
    struct buf clean = {0};
    text_clean(&clean, buf_cstr(text));
    if (clean.size)
        tables_put_line(screen->tables, NULL, buf_cstr(&clean), out);
    text->size = 0;
    buf_free(&clean);
}

static void put_footer(struct screen *screen, struct buf *out)
{
    const struct verdict *noted = &screen->ranking->noted;
    struct buf text = {0};
    if (noted->problem_count)
        buf_printf(&text, "problem: %s", noted->problems[noted->problem_count - 1].cause);
    put_cleaned(screen, &text, out);
    buf_puts(&text, screen->paused ? "paused  " : "");
    for (size_t i = 0; i < screen->narrowed_count; i++)
        buf_printf(&text, "%s %s  ", i ? "and" : "only",
                   screen->narrowed_labels[screen->narrowed[i]]);
    if (screen->typing || screen->typed.size)
        buf_printf(&text, "/%s%s", buf_cstr(&screen->typed), screen->typing ? "_" : "");
    put_cleaned(screen, &text, out);
    if (screen->status)
        buf_puts(&text, screen->status);
    else
        buf_printf(&text, "q quit  %sarrows choose  Enter narrow  Esc widen  / find  space pause",
                   screen->save_command ? "s save  " : "");
    put_cleaned(screen, &text, out);
    buf_free(&text);
}

static size_t count_lines(const struct buf *text)
{
    size_t count = 0;
    for (size_t i = 0; i < text->size; i++)
        count += text->data[i] == '\n';
    return count;
}

void screen_draw(struct screen *screen)
{
    struct tables *tables = screen->tables;
    struct buf out = {0}, footer = {0};
    size_t height;
    terminal_size(&tables->width, &height);
    put_footer(screen, &footer);
    if (count_lines(&footer) >= height)
        footer.size = 0;
    height -= count_lines(&footer);
    ranking_rank(screen->ranking, &tables->latest->profile);
    tables_fit(tables, height);
    if (tables->latest->from)
        tables_write(tables, &out);
    else
        tables_put_line(tables, NULL, "waiting for the first samples", &out);
    for (size_t line = count_lines(&out); line < height; line++)
        buf_u8(&out, '\n');
    buf_puts(&out, buf_cstr(&footer));
    terminal_show(&out);
    buf_free(&footer);
    buf_free(&out);
}

void screen_attend(struct screen *screen)
{
    end_saving(screen, WNOHANG);
    for (int key; !screen->quit && (key = terminal_key(&screen->terminal));) {
        if (key == KEY_GONE)
            screen->quit = true;
        else
            (screen->typing ? type : obey)(screen, key);
        /* The next key means the lines as this one has left them. */
        screen_draw(screen);
    }
}

void screen_end(struct screen *screen)
{
    terminal_leave(&screen->terminal);
    end_saving(screen, 0);
    fputs(buf_cstr(&screen->said), stderr);
    for (size_t kind = 0; kind < RANKED_KINDS; kind++)
        free(screen->narrowed_labels[kind]);
    free(screen->status);
    buf_free(&screen->said);
    buf_free(&screen->typed);
}
