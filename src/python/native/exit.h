/* Leaves every ring when the program ends. A daemon thread keeps objects alive to the last, and a
 * forked child of multiprocessing frees none, so their members would otherwise read as crashed. */
#ifndef GPURING_NATIVE_EXIT_H
#define GPURING_NATIVE_EXIT_H

/* Uses no Python, so it may run once the interpreter has gone. */
void exit_leave_every_ring(void);

#endif
