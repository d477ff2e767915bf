/* Text files that are built into the executable. mk/assets.mk rebuilds when one changes. */
#pragma once

/* Defines `name`, a zero-terminated string. `path` is relative to the top of the repository. */
#define EMBED_TEXT(name, path)                                                                     \
    __asm__(".pushsection .rodata\n"                                                               \
            ".globl " #name "\n"                                                                   \
            ".hidden " #name "\n" #name ":\n"                                                      \
            ".incbin \"" path "\"\n"                                                               \
            ".byte 0\n"                                                                            \
            ".popsection");                                                                        \
    extern const char(name)[] __attribute__((visibility("hidden")))
