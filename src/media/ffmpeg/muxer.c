#include "media/ffmpeg/muxer.h"

#include <string.h>
#include <unistd.h>

#define BUFFER_SIZE 65536

#define MP4_OPTIONS "movflags=empty_moov+default_base_moof:frag_duration=250000:flush_packets=1"
#define MATROSKA_OPTIONS "cluster_time_limit=250:flush_packets=1"

static int write_bytes(void *opaque, written_byte *bytes, int size)
{
    struct muxer *muxer = opaque;

    if (!muxer->output_result)
        muxer->output_result = output_write_bytes(muxer->output, bytes, (size_t)size);
    return muxer->output_result ? AVERROR(EIO) : size;
}

static int64_t seek(void *opaque, int64_t offset, int whence)
{
    struct muxer *muxer = opaque;

    if (whence != SEEK_SET)
        return AVERROR(ENOSYS);
    if (!muxer->output_result && lseek(muxer->output->file.fd, offset, SEEK_SET) < 0)
        muxer->output_result = media_fail(muxer->output->context, "cannot seek in %s: %s",
                                          muxer->output->file.name, strerror(errno));
    return muxer->output_result ? AVERROR(EIO) : offset;
}

enum media_result muxer_open(struct muxer *muxer, struct output *output)
{
    const char *format = video_muxer_for(output->file.name);
    /* A file that is yet to be made will be a regular one. */
    bool can_seek = output->file.can_cut || output->file.fd < 0;

    *muxer = (struct muxer){.output = output};
    if (avformat_alloc_output_context2(&muxer->container, NULL, format, NULL) < 0)
        return media_fail(output->context, "FFmpeg's libraries cannot write %s", format);

    uint8_t *buffer = av_malloc(BUFFER_SIZE);
    if (buffer)
        muxer->container->pb = avio_alloc_context(buffer, BUFFER_SIZE, 1, muxer, NULL, write_bytes,
                                                  can_seek ? seek : NULL);
    if (!muxer->container->pb)
        av_free(buffer);
    muxer->packet = av_packet_alloc();
    muxer->stream = avformat_new_stream(muxer->container, NULL);
    if (!muxer->container->pb || !muxer->packet || !muxer->stream)
        return media_fail(output->context, "out of memory");
    return MEDIA_OK;
}

int muxer_write_header(struct muxer *muxer, bool keeps_times)
{
    AVDictionary *options = NULL;
    int result = av_dict_parse_string(&options, MP4_OPTIONS ":" MATROSKA_OPTIONS, "=", ":", 0);

    /* An MP4's decoding starts at 0, and only an edit list takes the delay of B-frames off again.
     * That needs the first packet's times. */
    if (result >= 0 && keeps_times)
        result = av_dict_set(&options, "movflags", "+delay_moov", AV_DICT_APPEND);
    /* MPEG-4 video does not say its matrix, and unasked an MP4 says it only along with primaries.
     */
    if (result >= 0 && muxer->stream->codecpar->codec_id == AV_CODEC_ID_MPEG4)
        result = av_dict_set(&options, "movflags", "+write_colr", AV_DICT_APPEND);
    if (result >= 0)
        result = avformat_write_header(muxer->container, &options);
    av_dict_free(&options);
    return result;
}

void muxer_close(struct muxer *muxer)
{
    AVIOContext *io = muxer->container ? muxer->container->pb : NULL;

    avformat_free_context(muxer->container);
    if (io)
        av_freep(&io->buffer);
    avio_context_free(&io);
    av_packet_free(&muxer->packet);
}
