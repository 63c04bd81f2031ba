/* Leaves every ring when the program ends. A daemon thread keeps objects alive to the last, and a
 * forked child of multiprocessing frees none, so their members would otherwise read as crashed. */
#ifndef GPURING_NATIVE_EXIT_H
#define GPURING_NATIVE_EXIT_H

#include "member.h"

/* For a member that is being collected. If the program is ending with a status that is not known
 * yet, this takes over its producer until it is. */
void exit_adopt(struct member *member);

/* For Py_AtExit(). */
void exit_after_python(void);

#endif
