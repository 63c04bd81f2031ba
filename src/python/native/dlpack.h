/* The memory layout of DLPack 1.0, which is all that the binding needs of it. */
#ifndef GPURING_DLPACK_H
#define GPURING_DLPACK_H

#include <stdint.h>

#define DL_LEGACY_CAPSULE "dltensor"
#define DL_VERSIONED_CAPSULE "dltensor_versioned"

enum { DL_CPU = 1 };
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

#endif
