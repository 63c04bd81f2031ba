/* Every frame is accounted for: the library's counts must be the ledger's, and each frame that a
 * reader went without must have a reason. */
#ifndef STRESS_AUDIT_H
#define STRESS_AUDIT_H

#include "stress/ledger.h"

/* Checks the ledger against itself and against the counts of the round's rings, once the stream has
 * ended. */
void audit(const struct plan *plan, const struct ledger *ledger, struct gpuring *const *rings);

#endif
