/* The ring that a creator asks for: checking its options, filling in what they leave open, and
 * telling whether an existing ring will do. */
#ifndef GR_SETTINGS_H
#define GR_SETTINGS_H

#include "ring/ring.h"

struct gr_settings {
    struct gpuring_options given;
    gid_t given_group;

    /* What a new ring would get. */
    bool memory_is_chosen;
    uint32_t memory, slots, stages, metadata_size;
    gid_t group;
    struct gr_uuid_text inherited_gpu; /* or empty */
    struct gr_message_copy why_host;   /* empty unless the GPU was tried and would not do */
};

/* Checks the options, and finds the GPU if they call for one. */
int gr_settings_init(struct gr_settings *settings, const struct gpuring_options *options,
                     struct gpuring *ring);

/* Chooses the memory of a ring that has no predecessor. This starts CUDA. */
void gr_settings_choose_memory(struct gr_settings *settings, struct gpuring *ring);

/* Takes from an existing ring what the flags say to. Gives -EEXIST, naming both shapes, unless that
 * ring will do. */
int gr_settings_match(struct gr_settings *settings, const struct gpuring *ring,
                      const struct gr_shape *existing);

/* The bytes of a new ring's first slots. */
uint64_t gr_settings_slot_size(const struct gr_settings *settings);

struct gr_shape gr_settings_shape(const struct gr_settings *settings, const struct gr_gpu *gpu);

#endif
