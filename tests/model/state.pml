/* == The control block (layout.h) == */

#define MEMBER_MASK 15
#define PROBING 64
#define EMPTY 128

/* A member state is owner << 3 | state. An owner is a process. */
#define VACANT 0
#define CLEANING 1
#define JOINING 2
#define LIVE 3
#define LEAVING 4
#define GONE 5
#define DURABLE 6
#define state_of(member) (member_state[member] & 7)
#define occupant(owner, state) ((owner) << 3 | (state))
#define counts(member) (state_of(member) == JOINING || state_of(member) == LIVE || \
    (state_of(member) == DURABLE && bug != NO_WAITING_FOR_DURABLE))

#define LOSSLESS 0
#define LOSSY 1
#define LATEST 2
#define WORKER 3
#define STAGE 4
#define PRODUCER 5
#define is_nonblocking(role) (role == LOSSY || role == LATEST)

/* Each member has a cursor, and then come the stage's and the group's. */
#define STAGE_CURSOR ENTRIES
#define GROUP_CURSOR (ENTRIES + 1)
#define CURSORS (ENTRIES + 2)

#define QUEUED 0
#define OPEN 1
#define DROPPED 2
#define LOST 3
#define pack(fence, writer, stages_done, write_state) \
    ((fence) << 5 | (writer) << 3 | (stages_done) << 2 | (write_state))
#define fence_of(word) (word >> 5)
#define writer_of(word) (word >> 3 & 3)
#define stages_done_of(word) (word >> 2 & 1)
#define write_state_of(word) (word & 3)

byte holders[MAX_SLOTS] = EMPTY;
byte sequence[MAX_SLOTS], progress[MAX_SLOTS], pending_members[MAX_SLOTS];
byte issued[MAX_SLOTS * ENTRIES], signalled[MAX_SLOTS * ENTRIES];
byte head, logged[FRAMES]; /* a slot for each sequence number below head */
byte lost;                 /* a bit for each sequence number */
byte newest;               /* 1 + a sequence number */
byte member_state[ENTRIES], cursor_of[ENTRIES];
byte blocking, nonblocking, joins;
byte position[CURSORS], cursor_joins[CURSORS];
byte runs, crashed_run, ended_run, endings[RUNS + 1];
byte crashes, member_crashes[ENTRIES], crashes_before[ENTRIES];
bool replaced;

/* == Waiting (wakeup.c) ==
 *
 * A member sets its bits and then looks at the ring. It sleeps until the bit is cleared: by a
 * wake-up or, if it waits for the GPU and so polls, by a fence too. Of a group's two workers, the
 * second may sleep on standby. Its timer lets it look again whenever its cursor has a frame. */

#define READY 0
#define WAIT_WAKEUP 1
#define WAIT_GPU 2

byte listening, polling, producers, standby;

#define wake_producers() listening = listening & ~producers
#define wake_all() listening = 0

#define worker_is_answering (listening & ~producers & ~standby)

inline gr_wake_for_frame()
{
    listening = listening & (producers | (worker_is_answering -> standby : 0))
}

inline gr_wake_fellow()
{
    listening = (position[cursor] < head && bug != NO_WAKING_OF_FELLOW -> listening & ~standby : listening)
}

inline listen()
{
    listening = listening | bit(me);
    polling = polling | bit(me)
}

inline ignore()
{
    listening = listening & ~bit(me);
    polling = polling & ~bit(me);
    standby = standby & ~bit(me)
}

#define is_woken(outcome) (!(listening & bit(me)) || (outcome == WAIT_GPU && !(polling & bit(me))))
#define timer_fires (standby & bit(me) && has_timers && bug != STANDBY_WITHOUT_TIMER && position[cursor] < head)

/* == The truth, which only the checks and the GPU see == */

byte writing[MAX_SLOTS], reading[MAX_SLOTS]; /* members whose hands or kernels are on a slot */
byte passes_done[MAX_SLOTS];                 /* 1 for the producer's writes, 1 for the stage's */
byte queued[MAX_SLOTS * ENTRIES];             /* a fence that a stream has yet to write */
byte parked[MAX_SLOTS * ENTRIES];             /* the progress word that the stream waits for */
byte taken[CURSORS];                         /* a bit for each sequence number */
short finished, publishing;                  /* a bit for each process */
byte doomed;                                 /* frames that the victim left unfinished */
bool killed;
byte run_of[ENTRIES], run_of_frame[FRAMES]; /* 0 for a producer that has yet to start one */
byte crashed_runs;                          /* a bit for each whose producer died or failed */
byte head_when_replaced;
bool was_sent_away;                         /* a producer, by a replacement: the stream has not ended */

#define count_bits(bits) (((bits) & 1) + ((bits) >> 1 & 1) + ((bits) >> 2 & 1) + ((bits) >> 3 & 1))

#define is_whole(slot, stages_done) (!writing[slot] && passes_done[slot] == (stages_done) + 1)

inline queue_fence()
{
    assert(!queued[cell(slot, me)]); /* one write is outstanding on a word */
    queued[cell(slot, me)] = fence
}

#define any_pending (queued[cell(0, me)] || queued[cell(1, me)] || queued[cell(2, me)])
#define can_land(s, m) (queued[cell(s, m)] && \
    signalled[cell(s, writer_of(parked[cell(s, m)]))] >= fence_of(parked[cell(s, m)]))

/* Member m's work on slot s runs, and then its fence is signalled. */
inline land()
{
    if
    :: writing[s] & bit(m) -> passes_done[s]++
    :: parked[cell(s, m)] -> assert(is_whole(s, stages) || lost & bit(sequence[s]))
    :: else
    fi;
    writing[s] = writing[s] & ~bit(m);
    reading[s] = reading[s] & ~bit(m);
    signalled[cell(s, m)] = queued[cell(s, m)];
    queued[cell(s, m)] = 0;
    parked[cell(s, m)] = 0;
    polling = 0
}

#define LAND(slot, member) :: can_land(slot, member) -> s = slot; m = member
#define LAND_ON(s) LAND(s, 0) LAND(s, 1) LAND(s, 2) LAND(s, 3)

proctype gpu()
{
    byte s, m;

    do
    :: atomic {
           if
           LAND_ON(0) LAND_ON(1) LAND_ON(2)
           fi;
           land();
           s = 0; m = 0
       }
    od
}
