/* Tells the runtimes that keep frame pointers (.NET, HotSpot, Node and Go) from other programs. */
#pragma once

#include "procfs/procfs.h"

/* Whether there is such a runtime among them, and nothing else but idle company. */
bool proctarget_keep_frame_pointers(const struct pids *pids);
/* The same for a command that has yet to start, which is looked up in PATH. */
bool proctarget_command_keeps_frame_pointers(const char *command);
