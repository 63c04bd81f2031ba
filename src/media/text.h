/* Short texts for messages. */
#ifndef MEDIA_TEXT_H
#define MEDIA_TEXT_H

#include <gpuring.h>
#include <stdbool.h>

/* Returned by value, so that one printf can use several. */
struct text {
    char chars[128];
};

struct text text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
struct text text_count(uint64_t count, const char *noun);
struct text text_duration(int64_t ns);
struct text text_dtype(const struct gpuring_tensor *tensor);
struct text text_desc(const struct gpuring_desc *desc, uint64_t used);

/* What to do to see such an image upright, as in "rotate 90 degrees clockwise". */
const char *text_orientation(uint8_t orientation);

bool has_extension(const char *path, const char *extension);

#endif
