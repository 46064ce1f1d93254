/* Hands the reader of ELF files the tables that runtimes keep in their own binaries. */
#pragma once

/* A tool that takes symbols from binaries calls it once, before it starts a thread. */
void runtime_add_elf_readers(void);
