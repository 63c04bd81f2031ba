/* All that is done through FFmpeg lies in one module, built from ffmpeg/ and loaded on first use.
 * Linking FFmpeg would bring some hundred shared objects into every command, and tie the tool to
 * machines that have them. */
#ifndef MEDIA_FFMPEG_MODULE_H
#define MEDIA_FFMPEG_MODULE_H

#include "media/coded_packet.h"
#include "media/output.h"
#include "media/text.h"

#include <gpuring_packets.h>

/* The two sides share structs, so a module serves only its own release. Raise the number when the
 * table, or a struct that passes through it, changes. */
#define FFMPEG_MODULE_VERSION PACKAGE_VERSION "/12"

struct SwsContext;
struct packet_decoder;
struct packet_muxer;
struct video_writer;

#define MUXED_TICKS_A_SECOND 90000

struct muxed_times {
    int64_t shown, decoded, duration;
};

struct ffmpeg_module {
    const char *version; /* stays first */

    const struct source_kind *encoded_source;

    /* Starts Vulkan on a GPU, and gives the codecs that it decodes. Or it fails, and says why. */
    enum media_result (*start_vulkan)(struct media_context *context, const struct gpu *gpu,
                                      struct text *codecs);

    /* Converts a picture whose bytes are from picture_allocate(). The scaler starts as NULL. */
    enum media_result (*convert)(struct media_context *context, struct SwsContext **scaler,
                                 struct picture *picture, uint32_t format);
    void (*free_scaler)(struct SwsContext *scaler);

    /* Writes a PNG if the output's name says so, and otherwise a JPEG. */
    enum media_result (*write_image)(struct output *output, const struct picture *picture);

    /* For an output with a video_muxer_for() its name. encoder is "NAME[:OPTION=VALUE]...", or
     * NULL. Nothing is written before the first picture. step_ns is the time since the one before.
     * Whatever the result, close a writer that is not NULL, which finishes the file. */
    enum media_result (*open_video)(struct output *output, const char *encoder,
                                    struct video_writer **result);
    enum media_result (*write_video)(struct video_writer *video, const struct picture *picture,
                                     int64_t step_ns);
    enum media_result (*close_video)(struct video_writer *video);

    /* Copies packets, of which the first is a key, to the same kind of output. Whatever the result,
     * close a muxer that is not NULL. The file plays only if that finishes it. */
    enum media_result (*open_muxer)(struct output *output, struct packet_muxer **result);
    enum media_result (*mux_packet)(struct packet_muxer *muxer, const struct gpuring_packet *packet,
                                    struct muxed_times times);
    enum media_result (*close_muxer)(struct packet_muxer *muxer, bool finish);

    /* Decodes packets in memory. A failure to open leaves NULL. After each packet, and after the
     * NULL that follows the last, receive until the picture has a size of 0 or there is no more.
     * MEDIA_ERROR then means that a frame was left out, and the decoder can go on. */
    enum media_result (*open_decoder)(const struct packet_format *format,
                                      struct packet_decoder **result);
    enum media_result (*send_packet)(struct packet_decoder *decoder,
                                     const struct coded_packet *packet);
    enum media_result (*receive_decoded)(struct packet_decoder *decoder, struct decoded *decoded);
    enum media_result (*read_decoded)(struct packet_decoder *decoder,
                                      const struct picture *picture);
    void (*close_decoder)(struct packet_decoder *decoder);
};

/* The module's only exported symbol. */
extern const struct ffmpeg_module gpuring_ffmpeg_module;

struct ffmpeg_problem {
    char text[512];
};

/* Gives the table, which stays valid until the process ends, or NULL and the reason. */
const struct ffmpeg_module *ffmpeg_module_load(struct ffmpeg_problem *problem);

#endif
