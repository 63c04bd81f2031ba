/* What the user asks of a source. It reaches every opener whole, so a new option is one new field,
 * whose zero must mean "not given". */
#ifndef MEDIA_SOURCE_SPEC_H
#define MEDIA_SOURCE_SPEC_H

#include <stdbool.h>
#include <stdint.h>

struct ratio {
    uint32_t num, den;
};

struct dimensions {
    uint32_t width, height;
};

struct source_spec {
    const char *path;   /* NULL for the pattern */
    int64_t timeout_ns; /* for each wait; negative for ever */

    bool loop;
    uint32_t format;
    struct dimensions size;
    struct ratio rate; /* for a camera, or an input that has none */
};

#endif
