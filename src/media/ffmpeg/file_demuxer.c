/* A file, a pipe or a series of numbered images, and whether it was whole. */
#include "media/ffmpeg/demuxer.h"
#include "media/ffmpeg/heif.h"
#include "media/ffmpeg/whole_file.h"

#include <libavutil/avstring.h>
#include <string.h>

#define LARGEST_FIRST_NUMBER 10000

struct file {
    struct demuxer demuxer;
    struct file_watch watch;
};

static int read_input(void *opaque, uint8_t *bytes, int size)
{
    struct file *file = opaque;
    struct input *input = &file->demuxer.source->input;
    size_t count = input_read_some(input, bytes, (size_t)size);

    file_watch_read(&file->watch, bytes, count);
    if (count)
        return (int)count;
    return input->status ? AVERROR_EXIT : AVERROR_EOF;
}

static int64_t seek_input(void *opaque, int64_t offset, int whence)
{
    struct file *file = opaque;
    struct input *input = &file->demuxer.source->input;

    if (whence & AVSEEK_SIZE)
        return input_size(input);
    if ((whence & ~AVSEEK_FORCE) != SEEK_SET)
        return AVERROR(EINVAL);
    if (input_seek(input, offset) < 0)
        return -1;
    return file->watch.position = offset;
}

static const char *sign_of_cut(const struct demuxer *demuxer, const struct file_watch *watch)
{
    const struct input *input = &demuxer->source->input;

    /* FFmpeg need not read a pipe to its end, and then its size is not known. */
    if (!input->seekable && !demuxer->io->eof_reached && !demuxer_reads(demuxer, "mov"))
        return NULL;
    return file_sign_of_cut(watch, demuxer->container, demuxer->stream,
                            input->seekable ? input_size(input) : watch->end,
                            demuxer->last_position);
}

static enum media_result finish(struct demuxer *demuxer)
{
    const struct file_watch *watch = &((struct file *)demuxer)->watch;
    const struct source *source = demuxer->source;
    const char *complaint = demuxer->log->first_container_error.chars;
    bool passed_index = !source->input.seekable && demuxer_reads(demuxer, "mp4");

    if (demuxer->error != AVERROR_EOF || media_interrupted(source->context) || source->input.status)
        return demuxer_fail(
            demuxer, "read to the end of", demuxer->error,
            passed_index ? "; an MP4 with its index at the end must be given as FILE" : "");

    const char *sign = source->path_type == PATH_FILE ? sign_of_cut(demuxer, watch) : NULL;
    if (sign)
        return media_fail(source->context, "%s is cut off: %s", source->name, sign);
    /* What follows the end of a GIF does no harm. */
    if (*complaint && watch->gif_part != GIF_WHOLE)
        return media_fail(source->context, "%s is damaged or cut off: %s", source->name, complaint);
    return MEDIA_OK;
}

static bool is_playlist(struct input *input)
{
    return input_has_signature(input, 0, "#EXTM3U") ||
           input_has_signature(input, 0, "\xef\xbb\xbf#EXTM3U") ||
           input_has_signature(input, 0, "ffconcat version");
}

static bool is_heif(struct input *input)
{
    for (const char *brand = HEIF_BRANDS;; brand += strlen("heic,")) {
        if (input_has_signature(input, 4, text_format("ftyp%.4s", brand).chars))
            return true;
        if (!brand[4])
            return false;
    }
}

static enum media_result refuse_heif(struct demuxer *demuxer, int code)
{
    const char *remedy = LIBAVFORMAT_VERSION_MAJOR < 62
                             ? ". Before release 8, FFmpeg reads few HEIC and AVIF photos: convert "
                               "it, as with 'heif-convert FILE photo.png'"
                         : demuxer->source->input.seekable
                             ? ""
                             : ". A HEIC or AVIF photo must be given as FILE";

    return demuxer_fail(demuxer, "read", code, remedy);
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
static enum media_result open_input(struct demuxer *demuxer)
{
    struct input *input = &demuxer->source->input;
    AVDictionary *settings = NULL;

    if (demuxer_new_container(demuxer) < 0 ||
        demuxer_use_own_io(demuxer, demuxer, read_input, input->seekable ? seek_input : NULL) < 0)
        return media_fail(demuxer->source->context, "out of memory");

    bool playlist = is_playlist(input), heif = is_heif(input);
    input_format *format = netpbm_format(input);
    struct text name = {""};
    if (!playlist && !format && !probe(demuxer->io, &format))
        name = name_of_image(input);
    if (*name.chars)
        format = av_find_input_format("image2");
    if (playlist || (format && av_match_name(format->name, "hls,dash,concat,imf,sdp")))
        return media_fail(demuxer->source->context,
                          "%s is a playlist or a description of a stream, and the files and "
                          "addresses in those are never opened: give the video or its address",
                          demuxer->source->name);

    int result = AVERROR_INVALIDDATA;
    if (format) {
        av_dict_set(&settings, "protocol_whitelist", "none", 0);
        result = demuxer_open_container(demuxer, name.chars, format, settings);
    }
    if (result < 0 && heif)
        return refuse_heif(demuxer, result);
    return result < 0 ? demuxer_fail_to_find_video(demuxer, result)
                      : demuxer_find_video(demuxer, true);
}

static enum media_result open_series(struct demuxer *demuxer)
{
    const char *pattern = demuxer->source->spec.path;
    input_format *images = av_find_input_format("image2");
    AVDictionary *settings = NULL;
    int result = images && av_filename_number_test(pattern) ? demuxer_new_container(demuxer)
                                                            : AVERROR(ENOENT);
    char *url = av_asprintf("file:%s", pattern);

    if (result >= 0 && !url)
        result = AVERROR(ENOMEM);
    if (result >= 0) {
        av_dict_set(&settings, "protocol_whitelist", "file", 0);
        av_dict_set(&settings, "pattern_type", "sequence", 0);
        av_dict_set_int(&settings, "start_number_range", LARGEST_FIRST_NUMBER + 1, 0);
        result = demuxer_open_container(demuxer, url, images, settings);
    }
    av_free(url);
    demuxer->log->last_error = (struct text){""};
    return result < 0 ? demuxer_fail(demuxer, "open", result, "")
                      : demuxer_find_video(demuxer, true);
}

const struct demuxer_kind file_demuxer = {
    .size = sizeof(struct file), .open = open_input, .finish = finish};
const struct demuxer_kind series_demuxer = {
    .size = sizeof(struct file), .open = open_series, .finish = finish};
