#ifndef STREAMS_H
#define STREAMS_H

#include <stdint.h>

/* Exits if the library's result is an error. */
void must(int64_t result);

/* In counting.c. */
void obey_script(const char *name, const char *memory);
void count_stream(const char *name, uint32_t endings);

/* In results.c. */
void detect(void);
void match_results(void);

#endif
