#include "base/nearest.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/buf.h"

enum {
    LONGEST_COMPARED = 96,
    SLIPS_MAX = 5,
};

static bool alike(char a, char b)
{
    return tolower((u8)a) == tolower((u8)b) || (a == '-' && b == '_') || (a == '_' && b == '-');
}

/* Insertions, deletions, replacements and swaps of neighbours each cost one. */
static size_t edit_distance(const char *a, const char *b)
{
    u8 cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];
    size_t rows = strnlen(a, LONGEST_COMPARED), columns = strnlen(b, LONGEST_COMPARED);
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            int best = cost[i - 1][j - 1] + !alike(a[i - 1], b[j - 1]);
            best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

void nearest_offer(struct nearest *n, const char *name)
{
    size_t wanted = strlen(n->wanted), length = strlen(name), at = 0;
    size_t close = MIN(1 + wanted / 4, SLIPS_MAX), limit = n->only_close ? close : SIZE_MAX;
    size_t distance = MAX(wanted, length) - MIN(wanted, length);
    if (distance <= limit)
        distance = edit_distance(n->wanted, name);
    if ((wanted > 3 || !n->only_close) && strcasestr(name, n->wanted))
        distance = MIN(distance, close);
    for (; at < NEAREST_KEPT && n->best[at].name && n->best[at].distance <= distance; at++)
        if (edit_distance(n->best[at].name, name) == 0)
            return;
    if (distance > limit || at == NEAREST_KEPT || !length)
        return;
    free(n->best[NEAREST_KEPT - 1].name);
    memmove(&n->best[at + 1], &n->best[at], (NEAREST_KEPT - 1 - at) * sizeof n->best[0]);
    n->best[at].name = xstrdup(name);
    n->best[at].distance = distance;
}

char *nearest_take(struct nearest *nearest)
{
    struct buf names = {0};
    for (size_t i = 0; i < NEAREST_KEPT && nearest->best[i].name; i++) {
        buf_printf(&names, "%s'%s'", i ? " or " : "", nearest->best[i].name);
        free(nearest->best[i].name);
        nearest->best[i].name = NULL;
    }
    return buf_cstr(&names);
}
