/* A Spin model of driving a graph: protocol/offer.c, member/fire_triggers.c and drive/.
 *
 * It takes ring.pml's result as given: claiming, publishing and the plain way to take a frame are
 * one step each. The producer is live, so it never waits for the reader's cursor. The reader may
 * time out wherever it would wait. It checks that:
 *
 *   - the graph runs only on a finished frame that is neither lost nor overwritten;
 *   - it runs once on each frame that is returned, and on no other;
 *   - no frame is returned before an ending that precedes it;
 *   - the reader's stream is never left waiting.
 *
 * Bounds: 1 producer at a time, 1 reader, 2 slots, 3 frames, 2 calls and 1 kill.
 *
 * Not covered: weak memory ordering, sleeping and waking, frames of another kind, and the reader's
 * death. */

#define SLOTS 2
#define FRAMES 3
#define CALLS 2
#define RUNS (2 * CALLS)

/* Mistakes that the checks must catch. Each takes one safeguard out. */
#define NO_BUG 0
#define OFFER_KEEPS_NO_SLOT 1
#define FIRE_BEFORE_FENCE 2
#define OPEN_BEFORE_QUIET 3
#define TRUST_OWN_ORDER 4
#define TRIGGER_BEFORE_ORDER 5
#define OFFER_WITHOUT_CAS 6
#define OFFER_OVERTAKES_ENDING 7
#define TRUST_ANY_TICKET 8
#define ONLY_PRODUCER_FIRES 9
#define IGNORE_THE_WATCH 10

/* Set once, before anything runs. */
hidden byte scenario, bug, frames, has_watch, may_die, ends;

c_decl {
    \#include <stdlib.h>
}

#define NONE 255
#define NO_FRAME 0
#define UNDECIDED 7

mtype = { IDLE, OPEN, OFFERED, ANSWERED, FINISH, FIRE, SIGNAL, RUN, RELEASE };

/* The control block. */
byte head, log[FRAMES], sequence[SLOTS] = NONE, runs, ending = NONE;
byte issued[SLOTS], signalled[SLOTS], fence[SLOTS];
bool lost[SLOTS];
byte pinned = NONE, releases[SLOTS]; /* the reader's hold, and its pending fences */
mtype standby = IDLE;
byte standby_value, standby_runs, ticket, trigger_ticket, trigger_pick;

/* The reader's own memory. */
byte order_ticket[RUNS], order_pick[RUNS], queued, last_to_wait = NONE, report_pick;

chan writing = [6] of { mtype, byte, byte };
chan reading = [9] of { mtype, byte, byte };

/* The truth, which only the checks see. */
byte content[SLOTS]; /* 1 + a frame, once it is finished */
byte ran[FRAMES], returned[FRAMES];
bool is_running;

#define is_pending(slot) (signalled[slot] < issued[slot])
#define is_finished(slot) (signalled[slot] >= fence[slot])
#define is_offered(slot) (standby == OFFERED && standby_value == slot && bug != OFFER_KEEPS_NO_SLOT)
#define is_free(slot) (pinned != slot && !releases[slot] && !is_pending(slot) && !is_offered(slot))
#define is_quiet (standby == IDLE || !is_pending(standby_value) || bug == OPEN_BEFORE_QUIET)

/* == The producer == */

inline perhaps_die()
{
    if
    :: may_die && runs == 0 -> goto dead
    :: skip
    fi
}

inline end_run()
{
    d_step { ending = head; runs++ }
}

proctype producer()
{
    byte slot, number, fired;
    bool is_taker;

again:
    do
    :: atomic {
           head < frames && (is_free(0) || is_free(1)) ->
           if
           :: is_free(0) -> slot = 0
           :: is_free(1) -> slot = 1
           fi;
           content[slot] = 0;
           lost[slot] = false;
           issued[slot]++;
           fence[slot] = issued[slot];
           number = head;
           sequence[slot] = number;
           log[number] = slot;
           head++;
           writing ! FINISH, slot, number
       }
       atomic {
           is_taker = standby == OPEN && standby_value == number &&
                      (standby_runs == runs || bug == OFFER_OVERTAKES_ENDING);
           fired = ticket;
           perhaps_die()
       }
       if
       :: atomic { is_taker -> issued[slot]++ }
          atomic {
              is_taker = standby == OPEN && standby_value == number || bug == OFFER_WITHOUT_CAS;
              if
              :: is_taker -> standby = OFFERED; standby_value = slot
              :: else
              fi;
              perhaps_die()
          }
          atomic {
              if
              :: is_taker && bug == FIRE_BEFORE_FENCE -> trigger_ticket = fired; trigger_pick = slot + 1
              :: is_taker && bug != FIRE_BEFORE_FENCE -> writing ! FIRE, fired, slot + 1
              :: else
              fi;
              writing ! SIGNAL, slot, issued[slot];
              perhaps_die()
          }
       :: else
       fi;
       if
       :: ends && runs == 0 -> empty(writing); end_run()
       :: else
       fi
    od;

dead: /* Its stream runs on for a while. A survivor then cleans up, and another producer comes. */
    skip;
    d_step {
        do
        :: nempty(writing) -> writing ? _, _, _
        :: empty(writing) -> break
        od;
        for (slot : 0 .. SLOTS - 1) {
            lost[slot] = !is_finished(slot);
            signalled[slot] = issued[slot]
        }
        ending = head;
        runs++
    }
    goto again
}

proctype producer_stream()
{
    byte a, b;

    do
    :: d_step { writing ? FINISH, a, b; content[a] = b + 1; signalled[a] = fence[a]; a = 0; b = 0 }
    :: writing ? FIRE, trigger_ticket, trigger_pick
    :: d_step { writing ? SIGNAL, a, b; signalled[a] = b; a = 0; b = 0 }
    od
}

/* == The reader == */

inline raise_trigger(its)
{
    d_step {
        was_fired = trigger_ticket == order_ticket[its] && trigger_pick != NO_FRAME;
        if
        :: trigger_ticket < order_ticket[its] -> trigger_ticket = order_ticket[its]; trigger_pick = NO_FRAME
        :: else
        fi
    }
}

inline give_order(its, wanted)
{
    if
    :: bug == TRIGGER_BEFORE_ORDER -> raise_trigger(its)
    :: else
    fi;
    d_step {
        is_first = order_pick[its] == UNDECIDED;
        order_pick[its] = (is_first -> wanted : order_pick[its])
    }
    if
    :: bug == TRIGGER_BEFORE_ORDER || bug == ONLY_PRODUCER_FIRES && wanted != NO_FRAME
    :: else -> raise_trigger(its)
    fi
}

inline end_standby()
{
    standby = (standby == OPEN -> IDLE : standby)
}

inline answer_standby()
{
    standby = (standby == OFFERED -> ANSWERED : (standby == OPEN -> IDLE : standby))
}

inline take(slot)
{
    pinned = slot;
    next++
}

inline queue_run(its_ticket, its_pick)
{
    order_ticket[queued] = its_ticket;
    order_pick[queued] = its_pick;
    reading ! RUN, queued, its_ticket;
    queued++
}

proctype reader()
{
    byte next, call, seen_runs;
    bool is_queued, is_first, was_fired, has_run;

    for (call : 1 .. CALLS) {
attempt:
        end_standby();
        if
        :: atomic { standby == OFFERED && !is_finished(standby_value) -> skip }
           if
           :: is_finished(standby_value) -> goto attempt
           :: goto decide
           fi
        :: atomic {
               standby == OFFERED && is_finished(standby_value) ->
               if
               :: !lost[standby_value] && sequence[standby_value] == next -> take(standby_value)
               :: else
               fi
           }
           answer_standby();
           if
           :: pinned != NONE -> goto decide
           :: else
           fi
        :: else
        fi;

        seen_runs = runs;
        atomic {
            do
            :: ending <= next -> ending = NONE; goto decide
            :: ending > next && next == head -> break
            :: else ->
               if
               :: sequence[log[next]] != next || lost[log[next]] -> next++
               :: sequence[log[next]] == next && !lost[log[next]] && is_finished(log[next]) ->
                  take(log[next]);
                  goto decide
               :: else -> break
               fi
            od;
            has_run = next == head /* for now, that there is nothing to read */
        }
        if
        :: atomic {
               has_run && is_quiet ->
               has_run = false;
               standby = IDLE;
               if
               :: !is_queued -> ticket++; last_to_wait = queued; queue_run(ticket, UNDECIDED)
               :: else
               fi;
               is_queued = true
           }
           d_step { standby = OPEN; standby_value = next; standby_runs = seen_runs }
           if
           :: head > next || ending != NONE -> goto attempt
           :: skip
           fi
        :: else ->
           if
           :: (has_run -> is_quiet : is_finished(log[next])) -> goto attempt
           :: skip
           fi
        fi;

decide:
        atomic { has_run = false; seen_runs = 0; end_standby() }
        if
        :: is_queued ->
           give_order(last_to_wait, (pinned == NONE -> NO_FRAME : pinned + 1));
           if
           :: pinned != NONE && (is_first || bug == IGNORE_THE_WATCH) -> has_run = true
           :: else ->
              if
              :: was_fired && bug != TRUST_OWN_ORDER ->
                 atomic { empty(reading) && !is_running -> has_run = report_pick != NO_FRAME }
              :: else
              fi
           fi
        :: else
        fi;
        atomic {
            if
            :: has_run && pinned == NONE ->
               assert(standby == OFFERED && sequence[standby_value] == next);
               take(standby_value)
            :: else
            fi;
            answer_standby();
            if
            :: pinned != NONE ->
               assert(ending >= next);
               returned[next - 1]++;
               if
               :: !has_run -> queue_run(0, pinned + 1)
               :: else
               fi;
               releases[pinned]++;
               reading ! RELEASE, pinned, 0
            :: else
            fi;
            pinned = NONE;
            is_queued = false;
            is_first = false;
            was_fired = false;
            has_run = false
        }
    }
}

/* The service thread may give up on a run at any time. */
proctype watch()
{
    byte its;
    bool is_first, was_fired;

    atomic { last_to_wait != NONE -> its = last_to_wait }
    give_order(its, NO_FRAME)
}

proctype reader_stream()
{
    byte a, b, pick, fired;

    do
    :: d_step { reading ? RELEASE, a, b; releases[a]--; a = 0 }
    :: d_step { reading ? RUN, a, b; is_running = true }
       atomic { trigger_ticket >= b -> pick = UNDECIDED }
       do
       :: pick == UNDECIDED -> /* The order is read first, which is the harder case. */
          pick = order_pick[a];
          d_step {
              fired = trigger_pick != NO_FRAME && (trigger_ticket == b || bug == TRUST_ANY_TICKET);
              pick = (pick == UNDECIDED && fired -> trigger_pick : pick);
              fired = 0
          }
       :: else -> break
       od;
       atomic {
           if
           :: pick != NO_FRAME ->
              assert(content[pick - 1] == sequence[pick - 1] + 1 && !lost[pick - 1]);
              ran[sequence[pick - 1]]++
           :: else
           fi;
           report_pick = pick;
           is_running = false;
           a = 0;
           b = 0;
           pick = 0
       }
    od
}

init
{
    byte i;

    atomic {
        c_code {
            scenario = atoi(getenv("SCENARIO"));
            bug = atoi(getenv("BUG"));
        };
        if
        :: scenario == 1 -> frames = 3 /* the producer laps the reader */
        :: scenario == 2 -> frames = 1; has_watch = true
        :: scenario == 3 -> frames = 2; may_die = true
        :: scenario == 4 -> frames = 2; ends = true
        fi;
        run producer();
        run producer_stream();
        run reader();
        run reader_stream();
        if
        :: has_watch -> run watch()
        :: else
        fi
    }
    timeout;
    assert(empty(reading) && !is_running);
    for (i : 0 .. FRAMES - 1) {
        assert(ran[i] == returned[i] && ran[i] <= 1)
    }
}
