/* The pictures of a web camera: a stream of them, or one for each request.
 *
 * FFmpeg takes only multipart streams that are as the standard says, and browsers take far more.
 * So this finds the pictures by their own structure, passes over whatever lies between
 * them, and gives FFmpeg a multipart stream that is in order. */
#ifndef MEDIA_FFMPEG_WEB_PICTURES_H
#define MEDIA_FFMPEG_WEB_PICTURES_H

#include "media/ffmpeg/demuxer.h"

/* Zero it first. */
struct web_pictures {
    struct demuxer *demuxer;
    AVIOContext *response;
    enum AVCodecID codec; /* of the first picture */
    bool is_page;         /* the response said that it was HTML */

    char *url; /* unless NULL, it is asked again */
    int64_t period_ns, due_ns;

    uint8_t *part; /* a header and a picture */
    unsigned capacity;
    int size, given;
    bool cut_by_next; /* the start of the next JPEG has been read */
    int error;
};

/* Takes the response to a request, if it is one of these two kinds. */
bool web_pictures_take(struct web_pictures *pictures, struct demuxer *demuxer, const char *url,
                       AVIOContext **response);

/* Opens the demuxer's new container on the pictures. Gives FFmpeg's result. */
int web_pictures_open(struct web_pictures *pictures);

void web_pictures_close(struct web_pictures *pictures);

#endif
