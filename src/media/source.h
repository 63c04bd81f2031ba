/* Where pictures come from. source.c chooses the kind of source for a path, and adds what all kinds
 * have: numbers, times, loops and conversion. */
#ifndef MEDIA_SOURCE_H
#define MEDIA_SOURCE_H

#include "media/history.h"
#include "media/input.h"
#include "media/picture.h"
#include "media/source_spec.h"
#include "media/text.h"
#include "media/url.h"

/* Follows an input's name. */
#define NOT_RAW_FRAMES                                                                             \
    "gives its own format and size: --format and --size are for raw frames, a camera or the "      \
    "pattern"

enum path_type { PATH_FILE, PATH_SERIES, PATH_URL, PATH_CAMERA };

struct source {
    /* The frame that source_next() found. */
    struct picture picture; /* its bytes are for the caller to set */
    struct picture_facts facts;
    uint64_t missed;              /* frames lost just before it; its number has jumped over them */
    struct frame_moments moments; /* zero unless the source is live */
    struct packet_mark packet;
    enum gpuring_decoder decoded_by;
    uint32_t decoder_api; /* as in struct gpuring_source_info */
    int64_t waited_ns;    /* in vain, if a camera or a network source has timed out */

    /* For the kind. */
    struct media_context *context;
    struct source_spec spec;
    enum path_type path_type;
    const char *name;   /* for messages, so it holds no password */
    struct input input; /* open only for PATH_FILE, which may be a pipe */
    bool live;          /* set by open: frames are lost unless they are taken in time */
    bool is_camera;     /* live, and its frames come one by one, never in segments */
    void *state;        /* the kind's own, which starts as zero */

    /* For source.c. */
    const struct source_kind *kind;
    struct url_name address;
    uint64_t next_number;
    double loop_offset_ns; /* added to the input's own times, so that a loop keeps them rising */
    double next_time_ns;   /* one period after the last frame */
    uint8_t *read_ahead;   /* the frame's pixels, if they have been read already */
    const struct ffmpeg_module *ffmpeg;
    struct SwsContext *scaler;
};

/* Only next and read are required. */
struct source_kind {
    size_t state_size;
    bool pixels_follow; /* in the input, as they are */

    /* Starts a pass over the input. In a loop, the state is as the pass before left it. */
    enum media_result (*open)(struct source *source);
    void (*close)(struct source *source);

    /* Describes the next frame, which starts with nothing but its number, or gives MEDIA_END. */
    enum media_result (*next)(struct source *source);
    /* Writes a picture that is not on the GPU to its bytes. */
    enum media_result (*read)(struct source *source);
};

/* The last lies in the FFmpeg module. */
extern const struct source_kind pattern_source, raw_source, y4m_source, encoded_source;

/* Call source_close() whatever the result. Until then the source must not move, and the context
 * and the spec's path must stay. */
enum media_result source_open(struct source *source, struct media_context *context,
                              const struct source_spec *spec);
void source_close(struct source *source);

/* Describes the next frame, or gives MEDIA_END. Only a decoded frame may be left unread. */
enum media_result source_next(struct source *source);

/* Writes the frame to its picture's bytes. One on the GPU is downloaded. */
enum media_result source_read(struct source *source);

/* Makes sure that the frame is whole, before there is a place for source_read() to put it. */
enum media_result source_read_ahead(struct source *source);

#endif
