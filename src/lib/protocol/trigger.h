/* A trigger's value: a ticket, which only rises, above a pick. The GPU's code includes this too. */
#ifndef GR_TRIGGER_H
#define GR_TRIGGER_H

#define GR_PICK_BITS 13

/* A pick is one more than a slot's number, or one of these. */
enum { GR_NO_FRAME = 0, GR_UNDECIDED = (1 << GR_PICK_BITS) - 1 };

#define GR_TRIGGER(ticket, pick) ((uint64_t)(ticket) << GR_PICK_BITS | (pick))
#define GR_TICKET_OF(value) ((value) >> GR_PICK_BITS)
#define GR_PICK_OF(value) ((uint32_t)((value) % (1 << GR_PICK_BITS)))

#endif
