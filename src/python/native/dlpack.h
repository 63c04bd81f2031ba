/* The memory layout of as much of DLPack 1 as the binding needs. */
#ifndef GPURING_DLPACK_H
#define GPURING_DLPACK_H

#include <stdint.h>

#define DL_LEGACY_CAPSULE "dltensor"
#define DL_VERSIONED_CAPSULE "dltensor_versioned"
#define DL_EXCHANGE_CAPSULE "dlpack_exchange_api"

#define LEGACY_STREAM ((gpuring_stream)1) /* the default one */

enum { DL_CPU = 1, DL_CUDA };
enum { DL_READ_ONLY = 1 << 0, DL_IS_COPIED = 1 << 1 };

struct dl_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape;
    int64_t *strides; /* in elements; NULL means dense and row-major */
    uint64_t byte_offset;
};

struct dl_legacy {
    struct dl_tensor tensor;
    void *context;
    void (*deleter)(struct dl_legacy *self);
};

struct dl_versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    struct dl_tensor tensor;
};

/* What an array type may offer in place of calls to Python. A failure leaves an exception. */
struct dl_exchange {
    uint32_t major, minor;
    void *older, *allocate;
    int (*borrow)(void *array, struct dl_versioned **tensor); /* which orders no stream */
    void *wrap, *peek;
    int (*current_stream)(int32_t device_type, int32_t device_id, void **stream);
};

#endif
