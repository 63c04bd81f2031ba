/* The kernels of kernels.ptx on the CPU, for a host kit and for the test driver. */
#ifndef KIT_CPU_H
#define KIT_CPU_H

#include <stdint.h>

enum kit_op {
    KIT_FILL,
    KIT_CHECK,
    KIT_TRANSFORM,
    KIT_KEEP_FILLING,
    KIT_DELAY,
    KIT_GATE,
    KIT_STAMP,
    KIT_FAULT,
    KIT_OPS
};

#define KIT_MAX_PARAMETERS 5

/* Every parameter is 64 bits wide: a number, or an address. */
union kit_value {
    uint64_t number;
    void *pointer;
};

struct kit_op_info {
    const char *name; /* of the entry in kernels.ptx */
    /* A letter for each parameter: 'r' or 'w' for data that is read or written, whose size is the
     * next parameter; 'f' or 'o' for one word that is read or written; 'n' for a number. */
    const char *parameters;
    void (*run)(const union kit_value *values);
};

extern const struct kit_op_info kit_ops[KIT_OPS];

#endif
