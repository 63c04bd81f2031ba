#include "recording/video_frames.h"

#include "media/annex_b.h"

#include <gpuring_packets.h>
#include <string.h>

/* AV1's decoders take several frames at once, so this only looks for any. */
static size_t first_of_av1(struct slice data)
{
    enum { SEQUENCE_HEADER = 1, DELIMITER = 2, METADATA = 5, HAS_SIZE = 2, HAS_EXTENSION = 4 };

    for (size_t at = 0; at < data.size;) {
        unsigned head = data.data[at], type = head >> 3;
        uint64_t size = 0;
        bool more = true;

        if (!(head & HAS_SIZE) ||
            (type != SEQUENCE_HEADER && type != DELIMITER && type != METADATA))
            return data.size;
        at += head & HAS_EXTENSION ? 2 : 1;
        for (unsigned shift = 0; more && shift < 56 && at < data.size; shift += 7, at++) {
            size |= (uint64_t)(data.data[at] & 127) << shift;
            more = data.data[at] & 128;
        }
        if (more || size > data.size - at)
            return data.size;
        at += size;
    }
    return 0;
}

size_t video_first_frame(const char *codec, struct slice data)
{
    if (data.size && !strcmp(codec, "h264"))
        return annex_b_first_frame(GPURING_CODEC_H264, data.data, data.size);
    if (data.size && !strcmp(codec, "hevc"))
        return annex_b_first_frame(GPURING_CODEC_HEVC, data.data, data.size);
    return strcmp(codec, "av1") ? data.size : first_of_av1(data);
}
