/* What the test driver's own tests share. */
#ifndef SUITES_H
#define SUITES_H

#include "kit.h"

#include <check.h>

extern struct kit *kit;
extern gpuring_stream stream;
extern volatile uint64_t *words;

void open_kit(void);
void close_kit(void);

/* Calls a driver function without its prototype, so give each argument its full width. */
#define DRIVER(name, ...) ((int (*)())find_symbol(#name))(__VA_ARGS__)
kit_symbol find_symbol(const char *name);

TCase *behaviour_cases(void);
TCase *knob_cases(void);

#endif
