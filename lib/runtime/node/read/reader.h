/* Reads the JavaScript frames of a live Node, through the constants that V8 exports for debuggers.
 */
#pragma once

extern const struct runtime_reader v8_reader;
