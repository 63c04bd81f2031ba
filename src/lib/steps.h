/* The points at which a test build can kill or stop a member. Other builds compile them out. */
#ifndef GR_STEPS_H
#define GR_STEPS_H

#define GR_STEPS(X)                                                                                \
    X(MEET_DIRECTORY_OPEN)                                                                         \
    X(MEET_BOUND)                                                                                  \
    X(MEET_LISTENING)                                                                              \
    X(MEET_WELCOMED)                                                                               \
    X(CREATE_ALONE)                                                                                \
    X(CREATE_SHM_NAMED)                                                                            \
    X(CREATE_ALLOCATED)                                                                            \
    X(REPLACE_MARKED)                                                                              \
    X(JOIN_PLACE_TAKEN)                                                                            \
    X(JOIN_COUNTED)                                                                                \
    X(JOIN_LIVE)                                                                                   \
    X(RESERVE_PROBING)                                                                             \
    X(RESERVE_CLAIMED)                                                                             \
    X(TICKET_OWED)                                                                                 \
    X(PUBLISH_RECORDED)                                                                            \
    X(PUBLISH_NUMBERED)                                                                            \
    X(PUBLISH_READABLE)                                                                            \
    X(PUBLISH_LOGGED)                                                                              \
    X(PUBLISH_UNPINNED)                                                                            \
    X(ACQUIRE_CHOSEN)                                                                              \
    X(ACQUIRE_PINNED)                                                                              \
    X(ACQUIRE_STAGE_TAKEN)                                                                         \
    X(ACQUIRE_ADVANCED)                                                                            \
    X(RELEASE_ORDERED)                                                                             \
    X(RELEASE_STAGE_PASSED)                                                                        \
    X(RELEASE_UNPINNED)                                                                            \
    X(SLEEP_ANNOUNCED)                                                                             \
    X(LEAVE_RETIRED)                                                                               \
    X(DEATH_MARKED)                                                                                \
    X(DEATH_FRAME_JUDGED)                                                                          \
    X(DEATH_FRAME_LOST)                                                                            \
    X(DEATH_SETTLED)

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
