/* The points at which a test build can kill or stop a member. Other builds compile them out. */
#ifndef GR_TEST_STEPS_H
#define GR_TEST_STEPS_H

#define GR_STEPS(X)                                                                                \
    X(FIND_DIRECTORY_OPEN)                                                                         \
    X(FIND_BOUND)                                                                                  \
    X(FIND_LISTENING)                                                                              \
    X(FIND_WELCOMED)                                                                               \
    X(FIND_LOCKED)                                                                                 \
    X(CREATE_ALONE)                                                                                \
    X(CREATE_SHM_NAMED)                                                                            \
    X(CREATE_ALLOCATED)                                                                            \
    X(REPLACE_MARKED)                                                                              \
    X(JOIN_ENTRY_TAKEN)                                                                            \
    X(JOIN_COUNTED)                                                                                \
    X(JOIN_LIVE)                                                                                   \
    X(JOIN_MADE_DURABLE)                                                                           \
    X(RESERVE_PROBING)                                                                             \
    X(RESERVE_CLAIMED)                                                                             \
    X(GROW_ALLOCATED)                                                                              \
    X(GROW_POSTED)                                                                                 \
    X(GROW_RECEIVED)                                                                               \
    X(GROW_COMPLETED)                                                                              \
    X(GROW_SLOT_CHOSEN)                                                                            \
    X(GROW_SLOT_MOVED)                                                                             \
    X(FENCE_ISSUED)                                                                                \
    X(PUBLISH_RECORDED)                                                                            \
    X(PUBLISH_NUMBERED)                                                                            \
    X(PUBLISH_READABLE)                                                                            \
    X(PUBLISH_LOGGED)                                                                              \
    X(PUBLISH_UNPINNED)                                                                            \
    X(OFFER_CHOSEN)                                                                                \
    X(OFFER_MADE)                                                                                  \
    X(ACQUIRE_CHOSEN)                                                                              \
    X(ACQUIRE_PINNED)                                                                              \
    X(ACQUIRE_STAGE_TAKEN)                                                                         \
    X(ACQUIRE_ADVANCED)                                                                            \
    X(RELEASE_ORDERED)                                                                             \
    X(RELEASE_STAGE_PASSED)                                                                        \
    X(RELEASE_UNPINNED)                                                                            \
    X(SLEEP_ANNOUNCED)                                                                             \
    X(LEAVE_RETIRED)                                                                               \
    X(RECOVERY_MARKED)                                                                             \
    X(RECOVERY_FRAME_JUDGED)                                                                       \
    X(RECOVERY_FRAME_LOST)                                                                         \
    X(RECOVERY_FENCES_FORCED)

#define GR_STEP_CONSTANT(name) STEP_##name,
enum step { GR_STEPS(GR_STEP_CONSTANT) STEP_COUNT };

/* The test program defines this. A survivor takes the DEATH steps on its service thread. */
void gpuring_test_step(enum step step);

#ifdef GPURING_TEST_STEPS
#define GR_STEP(name) gpuring_test_step(STEP_##name)
#else
#define GR_STEP(name) ((void)0)
#endif

#endif
