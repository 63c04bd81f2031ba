/* The ring's own cost per frame, flat out with no payload: by slot count, and over a long run. */
#ifndef BENCH_ENDURANCE_H
#define BENCH_ENDURANCE_H

void run_slots(void);
void run_soak(void);

#endif
