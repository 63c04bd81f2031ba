/* FFmpeg's libraries are loaded when a file first needs them. Linking them would bring some two
 * hundred shared objects into every command, and tie the tool to machines that have them. */
#ifndef CLI_FFMPEG_H
#define CLI_FFMPEG_H

#include "common/text.h"
#include "media/codec.h"

#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/imgutils.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>

#define FFMPEG_FUNCTIONS(X)                                                                        \
    X(AVFORMAT, av_dict_free)                                                                      \
    X(AVFORMAT, av_dict_set)                                                                       \
    X(AVFORMAT, av_find_best_stream)                                                               \
    X(AVFORMAT, av_find_input_format)                                                              \
    X(AVFORMAT, av_frame_alloc)                                                                    \
    X(AVFORMAT, av_frame_free)                                                                     \
    X(AVFORMAT, av_frame_get_buffer)                                                               \
    X(AVFORMAT, av_free)                                                                           \
    X(AVFORMAT, av_get_pix_fmt)                                                                    \
    X(AVFORMAT, av_get_pix_fmt_name)                                                               \
    X(AVFORMAT, av_guess_frame_rate)                                                               \
    X(AVFORMAT, av_guess_sample_aspect_ratio)                                                      \
    X(AVFORMAT, av_image_copy_plane)                                                               \
    X(AVFORMAT, av_log_set_callback)                                                               \
    X(AVFORMAT, av_malloc)                                                                         \
    X(AVFORMAT, av_packet_alloc)                                                                   \
    X(AVFORMAT, av_packet_free)                                                                    \
    X(AVFORMAT, av_packet_unref)                                                                   \
    X(AVFORMAT, av_pix_fmt_desc_get)                                                               \
    X(AVFORMAT, av_read_frame)                                                                     \
    X(AVFORMAT, av_rescale_q)                                                                      \
    X(AVFORMAT, av_strerror)                                                                       \
    X(AVFORMAT, avcodec_alloc_context3)                                                            \
    X(AVFORMAT, avcodec_find_best_pix_fmt_of_list)                                                 \
    X(AVFORMAT, avcodec_find_decoder)                                                              \
    X(AVFORMAT, avcodec_find_encoder)                                                              \
    X(AVFORMAT, avcodec_free_context)                                                              \
    X(AVFORMAT, avcodec_open2)                                                                     \
    X(AVFORMAT, avcodec_parameters_to_context)                                                     \
    X(AVFORMAT, avcodec_receive_frame)                                                             \
    X(AVFORMAT, avcodec_receive_packet)                                                            \
    X(AVFORMAT, avcodec_send_frame)                                                                \
    X(AVFORMAT, avcodec_send_packet)                                                               \
    X(AVFORMAT, avformat_alloc_context)                                                            \
    X(AVFORMAT, avformat_close_input)                                                              \
    X(AVFORMAT, avformat_find_stream_info)                                                         \
    X(AVFORMAT, avformat_index_get_entries_count)                                                  \
    X(AVFORMAT, avformat_index_get_entry)                                                          \
    X(AVFORMAT, avformat_network_init)                                                             \
    X(AVFORMAT, avformat_open_input)                                                               \
    X(AVFORMAT, avio_alloc_context)                                                                \
    X(AVFORMAT, avio_context_free)                                                                 \
    X(SWSCALE, sws_freeContext)                                                                    \
    X(SWSCALE, sws_getCachedContext)                                                               \
    X(SWSCALE, sws_getCoefficients)                                                                \
    X(SWSCALE, sws_isSupportedOutput)                                                              \
    X(SWSCALE, sws_scale)                                                                          \
    X(SWSCALE, sws_setColorspaceDetails)

/* Filled once codec_problem() has given NULL. */
extern struct ffmpeg {
#define DECLARE(library, name) __typeof__(name) *(name);
    FFMPEG_FUNCTIONS(DECLARE)
#undef DECLARE
} ffmpeg;

/* Adds cameras to FFmpeg's input formats. */
enum status ffmpeg_load_devices(void);

/* The text of an error code, with FFmpeg's last complaint on this thread. */
struct text ffmpeg_error(int code);

/* Keeps the first error that a container logs on this thread, until called with NULL. Some skip
 * damage, or end early, with no other sign. */
void ffmpeg_watch(const AVFormatContext *container, struct text *complaint);

/* == Between FFmpeg's frames and the ring's: ffmpeg_pixels.c == */

/* The ring's format with the same bytes, or 0. */
uint32_t ffmpeg_same_format(enum AVPixelFormat format);

/* The format that loses least of one that the ring does not have. */
enum AVPixelFormat ffmpeg_nearest_format(enum AVPixelFormat format);

/* Describes the pixels of a frame whose format the ring has. */
enum status ffmpeg_describe(const AVFrame *frame, struct picture *picture);
uint8_t ffmpeg_interlace(const AVFrame *frame);

void ffmpeg_copy_to_picture(const AVFrame *frame, const struct picture *picture);

/* These give a new frame, or an error code and NULL. The scaler is kept for the next call. */
int ffmpeg_from_picture(const struct picture *picture, AVFrame **frame);
int ffmpeg_convert(struct SwsContext **scaler, const AVFrame *source, enum AVPixelFormat format,
                   AVFrame **frame);

#endif
