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

/* What becomes of a TLS certificate that is untrusted, out of date or for another name. */
enum bad_certificate { BAD_CERTIFICATE_WARN, BAD_CERTIFICATE_REFUSE, BAD_CERTIFICATE_IGNORE };

struct source_spec {
    const char *path;   /* NULL for the pattern */
    int64_t timeout_ns; /* for each wait; negative for ever */

    bool loop;
    uint32_t format;
    struct dimensions size;
    struct ratio rate; /* for a camera, or an input that has none */

    /* How long a camera or a network source may send nothing before it gives MEDIA_TIMEOUT. The
     * default is timeout_ns, or 10 s where that is for ever. */
    int64_t silence_ns;
    enum bad_certificate bad_certificate;
    const char *compressed_format; /* for a V4L2 camera, in place of format: "mjpeg" or "h264" */
};

#endif
