/* A file, pipe or standard input whose reads answer an interrupt. */
#ifndef MEDIA_INPUT_H
#define MEDIA_INPUT_H

#include "media/context.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct input {
    struct media_context *context;
    const char *name;
    int fd;
    int64_t timeout_ns;
    bool seekable;
    int64_t origin; /* where a seekable input stood when opened; positions count from here */
    enum media_result status; /* why reads come up short, unless the input just ended */
    size_t head, tail;
    uint8_t buffer[4096];
};

/* A path of "-" is standard input. Call input_close() whatever the result. */
enum media_result input_open(struct input *input, struct media_context *context, const char *path,
                             int64_t timeout_ns);
void input_close(struct input *input);

/* Gives what is ready, waiting for one byte at least. */
size_t input_read_some(struct input *input, void *bytes, size_t size);

/* Waits for all size bytes. */
size_t input_read(struct input *input, void *bytes, size_t size);

/* Waits for another byte, without taking it. */
bool input_has_more(struct input *input);

/* Whether a signature lies at an offset of the input, which must still be unread. */
bool input_has_signature(struct input *input, size_t offset, const char *signature);

/* These are for seekable inputs, and give -1 for others. */
int64_t input_size(const struct input *input);
int64_t input_position(const struct input *input);
int64_t input_seek(struct input *input, int64_t position);

#endif
