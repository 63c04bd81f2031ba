/* What a TIFF says of its first picture. EXIF data have the same form. */
#ifndef MEDIA_FFMPEG_TIFF_H
#define MEDIA_FFMPEG_TIFF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* FFmpeg takes a TIFF's samples by their size alone, whatever kind the file says that they are. */
enum sample_kind { SAMPLES_AS_DECODED, SAMPLES_UNSIGNED, SAMPLES_SIGNED, SAMPLES_FLOAT };

struct tiff_facts {
    enum sample_kind samples;
    unsigned sample_bits;
    uint8_t orientation; /* as in struct gpuring_image */
    bool has_more_pages;
    const char *unread_form; /* which FFmpeg refuses or paints black; or NULL */
};

/* Any bytes are safe to give. */
struct tiff_facts tiff_read_facts(const uint8_t *data, size_t size);

#endif
