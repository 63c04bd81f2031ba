/* How long the survivors take to go on after a SIGKILL, in the worst case: the victim holds what
 * they need, and on a GPU its kernel is running. */
#ifndef STRESS_RECOVERY_H
#define STRESS_RECOVERY_H

void measure_recovery(void);

#endif
