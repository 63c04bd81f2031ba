/* FFmpeg's headers, and what differs between its releases from 4.4 on. */
#ifndef MEDIA_FFMPEG_COMPAT_H
#define MEDIA_FFMPEG_COMPAT_H

#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/imgutils.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>

#if LIBAVFORMAT_VERSION_MAJOR >= 59
typedef const AVInputFormat input_format;
#else
typedef AVInputFormat input_format;
#endif

/* Gives NULL for an empty index. */
static inline const AVIndexEntry *last_index_entry(AVStream *stream)
{
#if LIBAVFORMAT_VERSION_MAJOR >= 59
    return avformat_index_get_entry(stream, avformat_index_get_entries_count(stream) - 1);
#else
    return stream->nb_index_entries ? &stream->index_entries[stream->nb_index_entries - 1] : NULL;
#endif
}

#endif
