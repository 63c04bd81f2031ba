/* FFmpeg's headers, and what differs between its releases from 4.4 on. */
#ifndef MEDIA_FFMPEG_COMPAT_H
#define MEDIA_FFMPEG_COMPAT_H

#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/imgutils.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
#include <stdbool.h>

#if LIBAVFORMAT_VERSION_MAJOR >= 59
typedef const AVInputFormat input_format;
#else
typedef AVInputFormat input_format;
#endif

/* What a write callback is given. */
#if LIBAVFORMAT_VERSION_MAJOR >= 61
typedef const uint8_t written_byte;
#else
typedef uint8_t written_byte;
#endif

/* The list ends at AV_PIX_FMT_NONE. An encoder that takes anything gives NULL. */
static inline const enum AVPixelFormat *encoder_formats(const AVCodec *codec)
{
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(61, 13, 100)
    const void *formats = NULL;

    avcodec_get_supported_config(NULL, codec, AV_CODEC_CONFIG_PIX_FORMAT, 0, &formats, NULL);
    return formats;
#else
    return codec->pix_fmts;
#endif
}

/* Gives NULL for an empty index. */
static inline const AVIndexEntry *last_index_entry(AVStream *stream)
{
#if LIBAVFORMAT_VERSION_MAJOR >= 59
    return avformat_index_get_entry(stream, avformat_index_get_entries_count(stream) - 1);
#else
    return stream->nb_index_entries ? &stream->index_entries[stream->nb_index_entries - 1] : NULL;
#endif
}

/* The stream's display matrix, or NULL. */
static inline const int32_t *stream_display_matrix(const AVStream *stream)
{
#if LIBAVFORMAT_VERSION_INT >= AV_VERSION_INT(60, 15, 100)
    const AVPacketSideData *data =
        av_packet_side_data_get(stream->codecpar->coded_side_data,
                                stream->codecpar->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
    return data ? (const void *)data->data : NULL;
#else
    return (const void *)av_stream_get_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, NULL);
#endif
}

/* Gives a new stream a display matrix to fill in, or NULL. */
static inline int32_t *stream_new_display_matrix(AVStream *stream)
{
#if LIBAVFORMAT_VERSION_INT >= AV_VERSION_INT(60, 15, 100)
    AVPacketSideData *data = av_packet_side_data_new(
        &stream->codecpar->coded_side_data, &stream->codecpar->nb_coded_side_data,
        AV_PKT_DATA_DISPLAYMATRIX, 9 * sizeof(int32_t), 0);
    return data ? (void *)data->data : NULL;
#else
    return (void *)av_stream_new_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, 9 * sizeof(int32_t));
#endif
}

/* What the container cuts from the top, bottom, left and right, as 32-bit little-endian numbers, or
 * NULL. */
static inline const uint8_t *container_crop(const AVCodecParameters *codec)
{
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(61, 10, 100)
    const AVPacketSideData *data = av_packet_side_data_get(
        codec->coded_side_data, codec->nb_coded_side_data, AV_PKT_DATA_FRAME_CROPPING);
    return data && data->size >= 16 ? data->data : NULL;
#else
    (void)codec;
    return NULL;
#endif
}

static inline bool is_key_frame(const AVFrame *frame)
{
#ifdef AV_FRAME_FLAG_KEY
    return frame->flags & AV_FRAME_FLAG_KEY;
#else
    return frame->key_frame;
#endif
}

/* Gives a packet a number that its frame brings out of the codec, however it is reordered. */
static inline void set_packet_serial(AVCodecContext *codec, AVPacket *packet, uint64_t serial)
{
#ifdef AV_CODEC_FLAG_COPY_OPAQUE
    codec->flags |= AV_CODEC_FLAG_COPY_OPAQUE;
    packet->opaque = (void *)(uintptr_t)serial; /* NOLINT(performance-no-int-to-ptr) */
#else
    (void)packet;
    codec->reordered_opaque = (int64_t)serial;
#endif
}

static inline uint64_t frame_serial(const AVFrame *frame)
{
#ifdef AV_CODEC_FLAG_COPY_OPAQUE
    return (uintptr_t)frame->opaque;
#else
    return (uint64_t)frame->reordered_opaque;
#endif
}

#endif
