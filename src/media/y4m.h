/* YUV4MPEG2 streams. The y4m*.c files need only libgpuring's descriptions. */
#ifndef MEDIA_Y4M_H
#define MEDIA_Y4M_H

#include <gpuring.h>
#include <stdbool.h>

#define Y4M_MAGIC "YUV4MPEG2"
#define Y4M_MAX_LINE 4096

/* Zero it, then set read and context. */
struct y4m_reader {
    /* Gives size bytes, or fewer only at the end of the input. */
    size_t (*read)(void *context, void *bytes, size_t size);
    void *context;

    struct gpuring_desc desc;    /* of the coming frame, tightly packed */
    struct gpuring_image header; /* the same, without what the frame's own line says */
    uint64_t frame_size;
    uint64_t frames; /* read whole so far */
    char error[256]; /* may quote the input: escape it for display */
};

/* Reads up to the next frame's pixels. Gives 1 if they follow, 0 at the end of the stream and -1
 * with a message in error. Streams may be joined end to end, so desc can change. */
int y4m_next_frame(struct y4m_reader *reader);

/* Reads frame_size bytes. Gives 0, or -1 when the frame is cut off. */
int y4m_read_pixels(struct y4m_reader *reader, void *pixels);

/* Writes the line that starts a stream, and gives its length, or 0 if Y4M lacks the format. */
size_t y4m_format_header(char line[Y4M_MAX_LINE], const struct gpuring_image *image);

/* Writes the line that starts a frame, with its own tags if those of the header do not fit it. */
size_t y4m_format_frame(char line[Y4M_MAX_LINE], const struct gpuring_image *image,
                        const char *header);

/* The value of a C tag, and what it means. */
struct y4m_color {
    const char *tag;
    uint32_t format;
    uint8_t siting;
};

/* Both give NULL for what Y4M and the ring do not have in common. */
const struct y4m_color *y4m_color_by_tag(const char *tag);
const struct y4m_color *y4m_color_by_image(const struct gpuring_image *image);

/* The letters of the I tag, in the order of enum gpuring_interlace. */
#define Y4M_INTERLACE_LETTERS "?ptb"

#endif
