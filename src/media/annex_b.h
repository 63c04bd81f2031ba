/* The parameter sets and frames of H.264 and HEVC, in packets whose units follow start codes. */
#ifndef MEDIA_ANNEX_B_H
#define MEDIA_ANNEX_B_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_PARAMETER_SETS 32
#define MAX_PARAMETER_SET_SIZE 4096

/* The latest of each type and id. Set the codec, and zero the rest. */
struct parameter_sets {
    uint32_t codec; /* enum gpuring_codec */
    unsigned count;
    struct parameter_set {
        unsigned key; /* by which they are sorted */
        size_t size;
        uint8_t *bytes;
    } sets[MAX_PARAMETER_SETS];
};

/* Takes the sets that come before a packet's picture. Gives whether it has all that are known. */
bool parameter_sets_note(struct parameter_sets *known, const uint8_t *packet, size_t size);

/* Writes them with their start codes, unless target is NULL. Gives the size. */
size_t parameter_sets_write(const struct parameter_sets *known, uint8_t *target);

/* Where they belong in a packet: after its delimiter, if it has one. */
size_t parameter_sets_place(const struct parameter_sets *known, const uint8_t *packet, size_t size);

void parameter_sets_free(struct parameter_sets *known);

/* The size of a packet's first frame, with what comes before it, or 0 if it has no slice. One that
 * does not begin with a start code is taken for one frame. */
size_t annex_b_first_frame(uint32_t codec, const uint8_t *packet, size_t size);

/* Tells a decoder that a key packet of HEVC does not follow the packet before it. That changes the
 * type of a clean random access picture to that of a broken link, and leaves any other as it is. */
void hevc_mark_splice(uint8_t *packet, size_t size);

#endif
