/* Reads the frames of CPython 3.9 to 3.14. */
#pragma once

extern const struct runtime_reader python_reader;
