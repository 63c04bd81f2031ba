/* Halting a peer at one step of the protocol, in programs that link the library's test build. */
#ifndef HALTING_H
#define HALTING_H

#include "base/test_steps.h"
#include "harness.h"

#define BIT(step) (1L << STEP_##step)
#define EVERY_STEP ((1L << STEP_COUNT) - 1)
#define CREATING (BIT(CREATE_ALONE) | BIT(CREATE_SHM_NAMED) | BIT(CREATE_ALLOCATED))
#define RECOVERING                                                                                 \
    (BIT(RECOVERY_MARKED) | BIT(RECOVERY_FRAME_JUDGED) | BIT(RECOVERY_FRAME_LOST) |                \
     BIT(RECOVERY_FENCES_FORCED))
#define GROWING                                                                                    \
    (BIT(GROW_ALLOCATED) | BIT(GROW_POSTED) | BIT(GROW_RECEIVED) | BIT(GROW_COMPLETED) |           \
     BIT(GROW_SLOT_CHOSEN) | BIT(GROW_SLOT_MOVED))
#define OFFERING (BIT(OFFER_CHOSEN) | BIT(OFFER_MADE))
#define STREAMING                                                                                  \
    (EVERY_STEP &                                                                                  \
     ~(CREATING | BIT(REPLACE_MARKED) | BIT(JOIN_MADE_DURABLE) | RECOVERING | GROWING | OFFERING))

enum fate { KILLED, STOPPED, FATES };
enum { WATCHED, HALTED_AT, FATE, READY }; /* the board's words */

ACTION(arm); /* to halt at the nth watched step from now */
void disarm(void);
bool has_halted(const struct peer *victim);
bool await_halt(const struct peer *victim); /* false if it finishes its action first */

/* Runs an action once, on whichever of this process's threads next takes a step. */
void interject(enum step step, action *what);

/* A scenario gives false if its victim had no nth step to halt at. */
typedef bool scenario(long nth, long role);

/* Plays a scenario again for every watched step, and gives the steps that it reached. */
long play(scenario *story, long role, long watched, enum fate fate);
void insist_on(long wanted, long reached);

#endif
