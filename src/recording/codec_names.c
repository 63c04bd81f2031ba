#include "recording/codec_names.h"

#include <string.h>

/* A picture is known by its first bytes, since drivers often name another format. */
static const struct still {
    const char *codec, *marks[2];
    size_t offset, size;
} stills[] = {
    {"mjpeg", {"\xff\xd8\xff"}, 0, 3}, {"png", {"\x89PNG"}, 0, 4}, {"tiff", {"II*", "MM\0*"}, 0, 4},
    {"webp", {"WEBP"}, 8, 4},          {"bmp", {"BM"}, 0, 2},
};

/* A video's format is a codec or an encoder, such as "h265" or "hevc_nvenc". */
static const struct video {
    const char *codec, *words[2];
} videos[] = {
    {"h264", {"264"}}, {"hevc", {"265", "hevc"}}, {"vp8", {"vp8"}},
    {"vp9", {"vp9"}},  {"av1", {"av1"}},
};

static bool has_mark(struct slice data, const struct still *still, const char *mark)
{
    return mark && data.size >= still->offset + still->size &&
           !memcmp(data.data + still->offset, mark, still->size);
}

struct codec codec_of(const struct ros_image *message)
{
    char format[128];

    for (const struct still *still = stills; still < stills + sizeof stills / sizeof *stills;
         still++) {
        if (has_mark(message->data, still, still->marks[0]) ||
            has_mark(message->data, still, still->marks[1]))
            return (struct codec){still->codec, false};
    }
    slice_to_text(message->encoding, format, sizeof format);
    for (const struct video *video = videos; video < videos + sizeof videos / sizeof *videos;
         video++) {
        if (strcasestr(format, video->words[0]) ||
            (video->words[1] && strcasestr(format, video->words[1])))
            return (struct codec){video->codec, true};
    }
    return (struct codec){0};
}
