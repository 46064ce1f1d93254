/* Reads the frames of HotSpot 8 to 25 from a live JVM, whatever options it was started with. */
#pragma once

extern const struct runtime_reader hotspot_reader;
