#include "media/ffmpeg/web_pictures.h"

#include "media/clock.h"

#include <libavutil/avstring.h>
#include <libavutil/intreadwrite.h>
#include <libavutil/opt.h>
#include <string.h>

#define REQUESTS_A_SECOND 5
#define LARGEST_PICTURE (256 << 20)
#define LONGEST_SEARCH (16 << 20)

#define JPEG_START 0xd8
#define JPEG_END 0xd9
#define LONGEST_START 12 /* of the bytes that a picture is known by */

#define PART_HEADER "\r\n--\r\nContent-Type: image/jpeg\r\nContent-Length: %09d\r\n\r\n"
#define HEADER_SIZE ((int)sizeof PART_HEADER - 1 - 4 + 9)

/* == Finding a picture == */

static uint8_t *extend(struct web_pictures *pictures, int64_t count)
{
    uint8_t *part = NULL;

    if (count <= LARGEST_PICTURE - pictures->size)
        part =
            av_fast_realloc(pictures->part, &pictures->capacity, (size_t)(pictures->size + count));
    if (!part) {
        pictures->error = AVERROR(EFBIG);
        return NULL;
    }
    pictures->part = part;
    pictures->size += (int)count;
    return part + pictures->size - count;
}

/* Adds bytes of the response to the part, and gives their place, or NULL at the end. */
static const uint8_t *copy(struct web_pictures *pictures, int64_t count)
{
    uint8_t *place = extend(pictures, count);
    int got = place && count ? avio_read(pictures->response, place, (int)count) : 0;

    if (place && got != count)
        pictures->size -= (int)count - FFMAX(got, 0);
    return got == count ? place : NULL;
}

/* Copies up to the end of the next marker, and gives its code, or 0 at the end. */
static int copy_to_marker(struct web_pictures *pictures)
{
    AVIOContext *io = pictures->response;
    const uint8_t *byte;

    for (;;) {
        while (pictures->part[pictures->size - 1] != 0xff) {
            ptrdiff_t left = io->buf_end - io->buf_ptr;
            const uint8_t *found = memchr(io->buf_ptr, 0xff, (size_t)left);

            if (!copy(pictures, found ? found + 1 - io->buf_ptr : FFMAX(left, 1)))
                return 0;
        }
        if (!(byte = copy(pictures, 1)))
            return 0;
        /* Stuffing, filling and restarts lie within the coded data. */
        if (*byte >= 0xc0 && *byte != 0xff && (*byte < 0xd0 || *byte > 0xd7))
            return *byte;
    }
}

/* Segments are passed over whole, since one may hold a thumbnail. A picture that is cut short goes
 * to the decoder all the same, which counts it. */
static void copy_jpeg(struct web_pictures *pictures)
{
    for (int code; (code = copy_to_marker(pictures)) && code != JPEG_END;) {
        pictures->cut_by_next = code == JPEG_START;
        if (pictures->cut_by_next) {
            pictures->size -= 2;
            return;
        }

        const uint8_t *length = copy(pictures, 2);
        if (!length || !copy(pictures, FFMAX(AV_RB16(length), 2) - 2) || !copy(pictures, 1))
            return;
    }
}

static void copy_png(struct web_pictures *pictures)
{
    const uint8_t *head = copy(pictures, 4); /* the rest of the signature */

    for (bool last = false; head && !last && (head = copy(pictures, 8));) {
        last = AV_RB32(head + 4) == MKBETAG('I', 'E', 'N', 'D');
        head = copy(pictures, AV_RB32(head) + INT64_C(4));
    }
}

/* The start, which has been copied, gives the size. */
static void copy_webp(struct web_pictures *pictures)
{
    copy(pictures,
         FFMAX(AV_RL32(pictures->part + HEADER_SIZE + 4) + INT64_C(8) - LONGEST_START, 0));
}

static void copy_bmp(struct web_pictures *pictures)
{
    copy(pictures, FFMAX(AV_RL32(pictures->part + HEADER_SIZE + 2) - (int64_t)LONGEST_START, 0));
}

static const struct picture_kind {
    enum AVCodecID codec;
    const char *start; /* where a question mark is any byte */
    int start_size;
    void (*copy_rest)(struct web_pictures *pictures);
} kinds[] = {
    {AV_CODEC_ID_MJPEG, "\xff\xd8\xff", 3, copy_jpeg},
    {AV_CODEC_ID_PNG, "\x89PNG", 4, copy_png},
    {AV_CODEC_ID_WEBP, "RIFF????WEBP", LONGEST_START, copy_webp},
    {AV_CODEC_ID_BMP, "BM????\0\0\0\0??", LONGEST_START, copy_bmp},
};

static bool has_start(const uint8_t *bytes, const struct picture_kind *kind)
{
    for (int i = 0; i < kind->start_size; i++) {
        if (kind->start[i] != '?' && (uint8_t)kind->start[i] != bytes[i])
            return false;
    }
    return true;
}

/* The kind of the first picture is that of all. Gives NULL if the bytes end in no start of one. */
static const struct picture_kind *kind_just_begun(const struct web_pictures *pictures,
                                                  const uint8_t last[LONGEST_START])
{
    for (const struct picture_kind *kind = kinds; kind < kinds + FF_ARRAY_ELEMS(kinds); kind++) {
        if ((!pictures->codec || pictures->codec == kind->codec) &&
            has_start(last + LONGEST_START - kind->start_size, kind))
            return kind;
    }
    return NULL;
}

/* Gives false at the end of the response. */
static bool find_picture(struct web_pictures *pictures)
{
    const struct picture_kind *kind = NULL;
    uint8_t last[LONGEST_START] = {0};

    if (pictures->cut_by_next)
        AV_WB16(last + LONGEST_START - 2, 0xff00 | JPEG_START);
    pictures->size = pictures->given = 0;
    pictures->cut_by_next = false;
    for (int count = 0; !kind; count++) {
        memmove(last, last + 1, LONGEST_START - 1);
        last[LONGEST_START - 1] = (uint8_t)avio_r8(pictures->response);
        if (count == LONGEST_SEARCH)
            pictures->error = AVERROR_INVALIDDATA;
        if (pictures->response->eof_reached || pictures->error)
            return false;
        kind = kind_just_begun(pictures, last);
    }
    pictures->codec = kind->codec;
    if (!extend(pictures, HEADER_SIZE + kind->start_size))
        return false;
    memcpy(pictures->part + HEADER_SIZE, last + LONGEST_START - kind->start_size,
           (size_t)kind->start_size);
    kind->copy_rest(pictures);
    memcpy(pictures->part, text_format(PART_HEADER, pictures->size - HEADER_SIZE).chars,
           HEADER_SIZE);
    return !pictures->error;
}

/* == Requests == */

static int ask_again(struct web_pictures *pictures)
{
    struct demuxer *demuxer = pictures->demuxer;
    AVFormatContext *container = demuxer->container;

    avio_closep(&pictures->response);
    pictures->due_ns = FFMAX(pictures->due_ns + pictures->period_ns, now_ns());
    if (media_sleep(demuxer->source->context, pictures->due_ns - now_ns()))
        return AVERROR_EXIT;
    demuxer->silence.since_ns = now_ns();
    return container->io_open(container, &pictures->response, pictures->url, AVIO_FLAG_READ, NULL);
}

static int next_part(struct web_pictures *pictures)
{
    if (find_picture(pictures))
        return 0;
    if (pictures->url && !pictures->error) {
        int result = ask_again(pictures);

        if (result < 0 || find_picture(pictures))
            return FFMIN(result, 0);
    }
    if (pictures->error || pictures->response->error)
        return pictures->error ? pictures->error : pictures->response->error;
    return AVERROR_EOF;
}

static int read_parts(void *opaque, uint8_t *bytes, int size)
{
    struct web_pictures *pictures = opaque;

    if (!pictures->error && pictures->given == pictures->size)
        pictures->error = next_part(pictures);
    if (pictures->error)
        return pictures->error;
    size = FFMIN(size, pictures->size - pictures->given);
    memcpy(bytes, pictures->part + pictures->given, (size_t)size);
    pictures->given += size;
    return size;
}

static bool has_type(AVIOContext *response, const char *start)
{
    uint8_t *type = NULL;

    av_opt_get(response, "mime_type", AV_OPT_SEARCH_CHILDREN, &type);
    bool has = type && av_stristart((char *)type, start, NULL);
    av_free(type);
    return has;
}

/* A file of MJPEG starts as a picture does. */
static bool is_snapshot(AVIOContext *response, const char *url)
{
    if (!av_stristart(url, "http", NULL) ||
        (!has_type(response, "image/") &&
         (has_type(response, "video/") || av_match_ext(url, "mjpg,mjpeg"))))
        return false;

    uint8_t start[LONGEST_START] = {0};
    avio_read(response, start, sizeof start);
    avio_seek(response, 0, SEEK_SET);
    for (size_t i = 0; i < FF_ARRAY_ELEMS(kinds); i++) {
        if (has_start(start, &kinds[i]))
            return true;
    }
    return false;
}

/* Some cameras send their JPEGs back to back, which FFmpeg would probe for a long time. */
static bool is_stream(AVIOContext *response)
{
    static const char *const bare[] = {"video/x-motion-jpeg", "video/x-mjp", "video/mjp",
                                       "video/x-jp", "video/jpeg"};

    for (size_t i = 0; i < FF_ARRAY_ELEMS(bare); i++) {
        if (has_type(response, bare[i]))
            return avio_size(response) <= 0;
    }
    return has_type(response, "multipart/");
}

bool web_pictures_take(struct web_pictures *pictures, struct demuxer *demuxer, const char *url,
                       AVIOContext **response)
{
    const struct source_spec *spec = &demuxer->source->spec;

    pictures->is_page = has_type(*response, "text/html");
    if (!is_stream(*response)) {
        if (!spec->asks_again || !is_snapshot(*response, url) || !(pictures->url = av_strdup(url)))
            return false;
        pictures->period_ns = spec->rate.num ? av_rescale(SECOND, spec->rate.den, spec->rate.num)
                                             : SECOND / REQUESTS_A_SECOND;
        pictures->due_ns = now_ns();
    }
    pictures->demuxer = demuxer;
    pictures->response = *response;
    *response = NULL;
    return true;
}

int web_pictures_open(struct web_pictures *pictures)
{
    struct demuxer *demuxer = pictures->demuxer;
    input_format *format = av_find_input_format("mpjpeg");
    int result = format ? demuxer_use_own_io(demuxer, pictures, read_parts, NULL)
                        : AVERROR_DEMUXER_NOT_FOUND;

    if (result >= 0)
        result = demuxer_open_container(demuxer, "", format, NULL);
    if (result >= 0)
        demuxer->container->streams[0]->codecpar->codec_id = pictures->codec;
    return result;
}

void web_pictures_close(struct web_pictures *pictures)
{
    avio_closep(&pictures->response);
    av_free(pictures->url);
    av_free(pictures->part);
}
