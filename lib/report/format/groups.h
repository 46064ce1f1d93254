/* Part of the top format: containers, processes or threads, ranked. */
#pragma once

#include "report/format/format.h"

void groups_write(struct view *view);
