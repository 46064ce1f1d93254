/* The plan's part in `collect doctor`. A finding is a line of AREA, STATUS, TEXT and FIX between
 * tabs, where STATUS is "ok" or a problem's code. */
#pragma once

#include <stdio.h>

#include "record/plan/plan.h"

/* Prints one for each recorder that has something to examine. */
void doctor_print_findings(struct plan *plan);
/* Prints the report on `findings` as JSON. The plan has been chosen, or has no recorder. */
void doctor_print_json(const struct plan *plan, FILE *findings);
