/* The ids that a replayed ring's latest frames got, so that origins can be made to name those. */
#ifndef CARRY_NEW_IDS_H
#define CARRY_NEW_IDS_H

#include <gpuring.h>

/* An origin that is older keeps its recorded id, by which its frame can still be found. */
#define NEW_IDS_KEPT 512

struct new_id {
    struct gpuring_frame_id recorded, id;
    int64_t publish_time_ns;
};

/* Zero it first. */
struct new_ids {
    struct gpuring_frame_id next; /* the lowest that the ring's next frame can get */
    struct new_id kept[NEW_IDS_KEPT];
};

/* Notes the frame that has just been published from a slot. */
void new_ids_add(struct new_ids *ids, struct gpuring *ring, uint32_t slot,
                 struct gpuring_frame_id recorded);

/* Gives NULL if that frame is not among them. */
const struct new_id *new_ids_find(const struct new_ids *ids, struct gpuring_frame_id recorded);

#endif
