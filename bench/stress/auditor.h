/* The process that stands outside the blows: it replaces the round's ring, and audits the round. */
#ifndef STRESS_AUDITOR_H
#define STRESS_AUDITOR_H

/* Replaces the ring when the ledger asks, keeps all of the round's rings open, and audits them once
 * the stream has ended. The argument is the supervisor. */
void auditor_main(void *argument);

#endif
