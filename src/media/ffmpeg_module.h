/* All that is done through FFmpeg lies in one module, built from ffmpeg/ and loaded on first use.
 * Linking FFmpeg would bring some hundred shared objects into every command, and tie the tool to
 * machines that have them. */
#ifndef MEDIA_FFMPEG_MODULE_H
#define MEDIA_FFMPEG_MODULE_H

#include "media/input.h"
#include "media/picture.h"
#include "media/source_spec.h"

/* The two sides share structs, so a module serves only its own release. Raise the number when the
 * table, or a struct that passes through it, changes. */
#define FFMPEG_MODULE_VERSION PACKAGE_VERSION "/5"

struct converter;
struct decoder;
struct video;

/* What these point to must outlive the decoder, except for the name. */
struct decoder_options {
    struct media_context *context;
    const struct source_spec *spec;
    const char *name;    /* for messages, so it holds no password */
    struct input *input; /* for open_file only; without one, the path numbers a series of images */
};

struct decoded_frame {
    int64_t time_ns; /* or GPURING_NO_TIME */
    uint64_t missed; /* this and the next three as in struct source */
    bool damaged;
    int64_t capture_time_ns;
    uint32_t capture_clock;
    /* FFmpeg's names of both formats, if rings lack the decoded one; otherwise NULL. */
    const char *converted_from, *converted_to;
    bool by_gpu, on_gpu; /* as in struct source */
    const char *why_cpu; /* empty unless the GPU was tried; valid until the next call */
};

enum image_type { IMAGE_PNG, IMAGE_JPEG };

/* What these point to must outlive the video. */
struct video_options {
    struct media_context *context;
    const char *name;    /* for messages */
    const char *muxer;   /* FFmpeg's name */
    const char *encoder; /* "NAME[:OPTION=VALUE]...", or NULL */

    /* Where the bytes go. Each reports its own failure. seek may be NULL. */
    enum media_result (*write)(void *user, const void *bytes, size_t size);
    enum media_result (*seek)(void *user, int64_t offset);
    void *user;
};

struct ffmpeg_module {
    const char *version; /* stays first */

    /* Whatever the result, close a decoder that is not NULL. */
    enum media_result (*open_file)(const struct decoder_options *options, struct decoder **result);
    enum media_result (*open_network)(const struct decoder_options *options,
                                      struct decoder **result);
    enum media_result (*open_v4l2)(const struct decoder_options *options, struct decoder **result);
    void (*close)(struct decoder *decoder);
    bool (*is_live)(const struct decoder *decoder);

    /* After MEDIA_END, whether the decoder can play its input again. If so, seek the input to its
     * start, and rewind. That saves opening a codec, which on the GPU takes a tenth of a second. */
    bool (*can_rewind)(const struct decoder *decoder);
    enum media_result (*rewind)(struct decoder *decoder);

    /* As source_next() and source_read(). */
    enum media_result (*next)(struct decoder *decoder, struct picture *picture,
                              struct decoded_frame *decoded);
    enum media_result (*read)(struct decoder *decoder, const struct picture *picture);
    /* As source_copy_to_slot(), once the frame has its description. */
    enum media_result (*copy_to_slot)(struct decoder *decoder, struct gpuring_frame *frame,
                                      gpuring_stream *stream);

    /* Converts a picture and describes the result, whose pixels read_converted() then writes. The
     * converter starts as NULL. Whatever the result, free one that is not. */
    enum media_result (*convert)(struct converter **converter, struct media_context *context,
                                 const struct picture *source, uint32_t format,
                                 struct picture *result);
    void (*read_converted)(const struct converter *converter, const struct picture *picture);
    void (*free_converter)(struct converter *converter);

    /* Gives the bytes of an image file, for the caller to free. */
    enum media_result (*encode_image)(struct media_context *context, const struct picture *picture,
                                      enum image_type type, uint8_t **bytes, size_t *size);

    /* Nothing is written before the first picture. step_ns is the time since the one before.
     * Whatever the result, close a video that is not NULL, which finishes the file. */
    enum media_result (*open_video)(const struct video_options *options, struct video **result);
    enum media_result (*write_video)(struct video *video, const struct picture *picture,
                                     int64_t step_ns);
    enum media_result (*close_video)(struct video *video);
};

/* The module's only exported symbol. */
extern const struct ffmpeg_module gpuring_ffmpeg_module;

struct ffmpeg_problem {
    char text[512];
};

/* Gives the table, which stays valid until the process ends, or NULL and the reason. */
const struct ffmpeg_module *ffmpeg_module_load(struct ffmpeg_problem *problem);

#endif
