/* Kills producers while their readers' graphs wait for them. */
#ifndef STRESS_DRIVING_H
#define STRESS_DRIVING_H

void stress_driving(void);

#endif
