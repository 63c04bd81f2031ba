/* Compiling a file of PTX into the library, as a string. */
#ifndef GR_PTX_H
#define GR_PTX_H

#ifndef GR_LIBRARY_SOURCE
#define GR_LIBRARY_SOURCE "src/lib" /* for a compiler that runs at the project's top */
#endif

#define GR_INCLUDE_PTX(symbol, file)                                                               \
    __asm__(".pushsection .rodata\n"                                                               \
            ".globl " #symbol "\n"                                                                 \
            ".hidden " #symbol "\n" #symbol ": .incbin \"" GR_LIBRARY_SOURCE "/" file "\"\n"       \
            ".byte 0\n"                                                                            \
            ".popsection");                                                                        \
    extern const char symbol[] /* NOLINT(bugprone-macro-parentheses): a declarator */

#endif
