/* Opens a file or a pipe, and judges at its end whether it was whole. */
#include "media/ffmpeg/decoder.h"

#include <string.h>

#define IO_BUFFER_SIZE 65536

static int read_input(void *context, uint8_t *bytes, int size)
{
    struct input *input = context;
    size_t count = input_read_some(input, bytes, (size_t)size);

    if (count)
        return (int)count;
    return input->status ? AVERROR_EXIT : AVERROR_EOF;
}

static int64_t seek_input(void *context, int64_t offset, int whence)
{
    struct input *input = context;

    if (whence & AVSEEK_SIZE)
        return input_size(input);
    return (whence & ~AVSEEK_FORCE) == SEEK_SET ? input_seek(input, offset) : AVERROR(EINVAL);
}

/* An MP4 that is cut between two frames gives no other sign. */
static bool index_goes_on(const struct decoder *decoder)
{
    const AVIndexEntry *last = last_index_entry(decoder->stream);
    int64_t end = decoder->input->seekable ? input_size(decoder->input) : decoder->io->pos;

    return last && last->size > 0 && last->pos >= end;
}

static const char *pipe_remedy(const struct decoder *decoder)
{
    bool passed_by = !decoder->input->seekable && strstr(decoder->container->iformat->name, "mp4");

    return passed_by ? "; an MP4 with its index at the end must be given as FILE" : "";
}

/* Damage in a file is a failure, once the rest is delivered. */
static enum media_result finish(struct decoder *decoder)
{
    struct media_context *context = decoder->context;
    const char *complaint = decoder->log.first_container_error.chars;

    if (decoder->read_error != AVERROR_EOF || media_interrupted(context) || decoder->input->status)
        return decoder_fail(decoder, "read to the end of", decoder->read_error,
                            pipe_remedy(decoder));
    if (index_goes_on(decoder))
        return media_fail(context, "%s is cut off: its index lists more frames", decoder->name);
    if (*complaint)
        return media_fail(context, "%s is damaged or cut off: %s", decoder->name, complaint);
    if (decoder->damaged)
        return media_fail(context, "%s is damaged or cut off: %s left out", decoder->name,
                          text_count(decoder->damaged, "frame").chars);
    return MEDIA_END;
}

/* FFmpeg sees neither the file's name, which it might take for a protocol or a numbering pattern,
 * nor any other file that the contents name. */
enum media_result decoder_open_file(const struct decoder_options *options, struct decoder **result)
{
    struct input *input = options->input;
    AVDictionary *settings = NULL;
    enum media_result status = decoder_new(options, result);

    if (status)
        return status;

    struct decoder *decoder = *result;
    uint8_t *buffer = av_malloc(IO_BUFFER_SIZE);
    if (buffer)
        decoder->io = avio_alloc_context(buffer, IO_BUFFER_SIZE, 0, input, read_input, NULL,
                                         input->seekable ? seek_input : NULL);
    if (!decoder->io) {
        av_free(buffer);
        return media_fail(options->context, "out of memory");
    }
    decoder->input = input;
    decoder->finish = finish;
    decoder->container->pb = decoder->io;
    av_dict_set(&settings, "protocol_whitelist", "none", 0);
    decoder_add_rate(decoder, &settings); /* or images and MJPEG are given 25 frames a second */
    return decoder_start(decoder, "", NULL, settings);
}
