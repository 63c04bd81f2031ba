/* Opens a file, a pipe or a series of numbered images, and judges at its end whether it was whole.
 */
#include "media/ffmpeg/decoder.h"

#include <libavutil/avstring.h>
#include <string.h>

#define IO_BUFFER_SIZE 65536
#define LARGEST_FIRST_NUMBER 10000

static int read_input(void *context, uint8_t *bytes, int size)
{
    struct decoder *decoder = context;
    size_t count = input_read_some(decoder->input, bytes, (size_t)size);

    file_watch_read(&decoder->watch, bytes, count);
    if (count)
        return (int)count;
    return decoder->input->status ? AVERROR_EXIT : AVERROR_EOF;
}

static int64_t seek_input(void *context, int64_t offset, int whence)
{
    struct decoder *decoder = context;

    if (whence & AVSEEK_SIZE)
        return input_size(decoder->input);
    if ((whence & ~AVSEEK_FORCE) != SEEK_SET)
        return AVERROR(EINVAL);
    if (input_seek(decoder->input, offset) < 0)
        return -1;
    return decoder->watch.position = offset;
}

static const char *pipe_remedy(const struct decoder *decoder)
{
    bool passed_by = decoder->input && !decoder->input->seekable && decoder_reads(decoder, "mp4");

    return passed_by ? "; an MP4 with its index at the end must be given as FILE" : "";
}

static const char *sign_of_cut(const struct decoder *decoder)
{
    bool seekable = decoder->input->seekable;

    /* FFmpeg need not read a pipe to its end, and then its size is not known. */
    if (!seekable && !decoder->io->eof_reached && !decoder_reads(decoder, "mov"))
        return NULL;
    return file_sign_of_cut(&decoder->watch, decoder->container, decoder->stream,
                            seekable ? input_size(decoder->input) : decoder->watch.end,
                            decoder->packets.last_position);
}

/* Damage in a file is a failure, once the rest is delivered. */
static enum media_result finish(struct decoder *decoder)
{
    struct media_context *context = decoder->context;
    const struct damage *damage = &decoder->damage;
    const char *complaint = decoder->log.first_container_error.chars;

    if (decoder->read_error != AVERROR_EOF || media_interrupted(context) ||
        (decoder->input && decoder->input->status))
        return decoder_fail(decoder, "read to the end of", decoder->read_error,
                            pipe_remedy(decoder));

    const char *sign = decoder->input ? sign_of_cut(decoder) : NULL;
    if (sign)
        return media_fail(context, "%s is cut off: %s", decoder->name, sign);
    /* What follows the end of a GIF does no harm. */
    if (*complaint && decoder->watch.gif_part != GIF_WHOLE)
        return media_fail(context, "%s is damaged or cut off: %s", decoder->name, complaint);
    if (damage->left_out)
        return media_fail(context, "%s is damaged or cut off: %s left out", decoder->name,
                          text_count(damage->left_out, "frame").chars);
    if (damage->before_key && !damage->started)
        return media_fail(context, "%s is damaged or cut off: it holds no whole key frame",
                          decoder->name);
    return MEDIA_END;
}

static bool is_playlist(struct input *input)
{
    return input_has_signature(input, 0, "#EXTM3U") ||
           input_has_signature(input, 0, "\xef\xbb\xbf#EXTM3U") ||
           input_has_signature(input, 0, "ffconcat version");
}

/* FFmpeg's probe knows only some of the ways to write a Netpbm header. */
static input_format *netpbm_format(struct input *input)
{
    static const char *const names[] = {"pbm_pipe", "pgm_pipe", "ppm_pipe", "pbm_pipe",
                                        "pgm_pipe", "ppm_pipe", "pam_pipe"};

    for (size_t i = 0; i < FF_ARRAY_ELEMS(names); i++) {
        for (const char *blank = "\n \t\r#"; *blank; blank++) {
            if (input_has_signature(input, 0, text_format("P%zu%c", i + 1, *blank).chars))
                return av_find_input_format(names[i]);
        }
    }
    return NULL;
}

/* Gives whether the contents leave little doubt. A JPEG's start does, whatever its score. */
static bool probe(AVIOContext *io, input_format **format)
{
    int score = av_probe_input_buffer2(io, format, "", NULL, 0, 0);

    return *format && (score > AVPROBE_SCORE_RETRY || strstr((*format)->name, "jpeg"));
}

/* Some kinds of image, such as TGA, have no signature. This gives a harmless name with such an
 * extension, or an empty one. */
static struct text name_of_image(const struct input *input)
{
    const char *dot = strrchr(input->name, '.');
    struct text name = text_format("image%s", dot ? dot : "");
    const AVOutputFormat *writer = av_guess_format("image2", NULL, NULL);

    if (input->seekable && writer && av_match_ext(name.chars, writer->extensions) &&
        !av_match_ext(name.chars, "y"))
        return name;
    return (struct text){""};
}

/* FFmpeg sees neither the file's name, which it might take for a protocol or a numbering pattern,
 * nor any other file or address that the contents name. */
static enum media_result open_input(struct decoder *decoder, struct input *input)
{
    uint8_t *buffer = av_malloc(IO_BUFFER_SIZE);
    AVDictionary *settings = NULL;

    if (buffer)
        decoder->io = avio_alloc_context(buffer, IO_BUFFER_SIZE, 0, decoder, read_input, NULL,
                                         input->seekable ? seek_input : NULL);
    if (!decoder->io)
        av_free(buffer);
    if (!decoder->io || decoder_new_container(decoder) < 0)
        return media_fail(decoder->context, "out of memory");
    decoder->input = input;
    decoder->container->pb = decoder->io;
    decoder->container->flags |= AVFMT_FLAG_CUSTOM_IO;

    bool playlist = is_playlist(input);
    input_format *format = netpbm_format(input);
    struct text name = {""};
    if (!playlist && !format && !probe(decoder->io, &format))
        name = name_of_image(input);
    if (*name.chars)
        format = av_find_input_format("image2");
    if (playlist || (format && av_match_name(format->name, "hls,dash,concat,imf,sdp")))
        return media_fail(decoder->context,
                          "%s is a playlist or a description of a stream, and the files and "
                          "addresses in those are never opened: give the video or its address",
                          decoder->name);

    int result = AVERROR_INVALIDDATA;
    if (format) {
        av_dict_set(&settings, "protocol_whitelist", "none", 0);
        decoder_add_rate(decoder, &settings); /* or images and MJPEG are given 25 frames a second */
        result = decoder_open_container(decoder, name.chars, format, settings);
    }
    return result < 0 ? decoder_fail_to_find_video(decoder, result)
                      : decoder_find_video(decoder, true);
}

static enum media_result open_series(struct decoder *decoder)
{
    const char *pattern = decoder->spec->path;
    input_format *images = av_find_input_format("image2");
    AVDictionary *settings = NULL;
    int result = images && av_filename_number_test(pattern) ? decoder_new_container(decoder)
                                                            : AVERROR(ENOENT);
    char *url = av_asprintf("file:%s", pattern);

    if (result >= 0 && !url)
        result = AVERROR(ENOMEM);
    if (result >= 0) {
        av_dict_set(&settings, "protocol_whitelist", "file", 0);
        av_dict_set(&settings, "pattern_type", "sequence", 0);
        av_dict_set_int(&settings, "start_number_range", LARGEST_FIRST_NUMBER + 1, 0);
        decoder_add_rate(decoder, &settings);
        result = decoder_open_container(decoder, url, images, settings);
    }
    av_free(url);
    decoder->log.last_error = (struct text){""};
    return result < 0 ? decoder_fail(decoder, "open", result, "")
                      : decoder_find_video(decoder, true);
}

enum media_result decoder_open_file(const struct decoder_options *options, struct decoder **result)
{
    enum media_result status = decoder_new(options, result);

    if (status)
        return status;

    struct decoder *decoder = *result;
    decoder->finish = finish;
    log_capture_begin(&decoder->log);
    status = options->input ? open_input(decoder, options->input) : open_series(decoder);
    log_capture_end();
    return status;
}

bool decoder_can_rewind(const struct decoder *decoder)
{
    return decoder->keeps_codec;
}

/* Not every container can seek, so it is opened again. */
enum media_result decoder_rewind(struct decoder *decoder)
{
    decoder_close_container(decoder);
    decoder->watch = (struct file_watch){0};
    decoder->damage = (struct damage){0};
    decoder->read_error = 0;
    log_capture_begin(&decoder->log);
    enum media_result status = open_input(decoder, decoder->input);
    log_capture_end();
    return status;
}
