/* A member's life: attaching, waiting, holding frames on several streams, and leaving. */
#ifndef STRESS_MEMBER_LOOP_H
#define STRESS_MEMBER_LOOP_H

#include <sys/types.h>

/* Takes frames and gives them back until the order changes. The argument is a struct member that
 * is filled in as far as creates. */
void member_main(void *argument);

/* Makes a member look at its order. */
void member_wake(pid_t process);

#endif
