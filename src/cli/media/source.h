/* Where frames come from: the pattern, raw bytes, Y4M, or whatever FFmpeg decodes. */
#ifndef CLI_SOURCE_H
#define CLI_SOURCE_H

#include "common/args.h"
#include "media/input.h"
#include "media/picture.h"
#include "media/y4m.h"

struct source_spec {
    const char *path; /* NULL for the pattern */
    bool loop;
    int64_t timeout_ns;
    /* Zero unless given. */
    uint32_t format;
    struct dimensions size;
    struct ratio rate;
};

struct source {
    /* The frame that source_next() found. Its bytes are the caller's to set. */
    struct picture picture;
    uint64_t number;
    int64_t time_ns;

    struct source_spec spec;
    enum { SOURCE_PATTERN, SOURCE_RAW, SOURCE_Y4M, SOURCE_DECODER } kind;
    struct input input;
    struct y4m_reader y4m;
    struct decoder *decoder;
    bool restarted;        /* the next frame is the first of another pass */
    double loop_offset_ns; /* added to the input's own times, so that a loop keeps them rising */
    double next_time_ns;   /* one period after the last frame */
};

/* Call source_close() whatever the result. */
enum status source_open(struct source *source, const struct source_spec *spec);
void source_close(struct source *source);

/* Describes the next frame, or gives STATUS_END. */
enum status source_next(struct source *source);

/* Writes that frame to picture.bytes. */
enum status source_read(struct source *source);

#endif
