/* A Spin model of growth: protocol/growth.c, discovery/generations.c and ring/memory.c.
 *
 * It is written as ring.pml is, and takes that model's result as given: a slot has one holder at a
 * time here, and its GPU work ends with the hold. Each member has an attachment of its own, with a
 * service thread. It checks that:
 *
 *   - all attachments take the same memory for a generation, and each generation is larger;
 *   - a writer gets a slot that is large enough, and can map it;
 *   - nobody frees a generation that a slot's frame, or any part of it, lies in;
 *   - a reader finds a frame in the memory that it was written to;
 *   - every member finishes, whichever other is killed or stopped;
 *   - unless one is stopped, each attachment is left with only the newest memory and that in use.
 *
 * Bounds: 2 attachments, 2 slots, 3 generations and 1 victim.
 *
 * Not covered: weak memory ordering, a failure to allocate or map, attaching during a growth,
 * several members on one attachment, and addresses that gpuring_get_memory() has given out. A
 * member's own call to free memory runs on its service thread, which catches up first. */

#define MEMBERS 2
#define SLOTS 2
#define GENERATIONS 3

/* Mistakes that the checks must catch. Each takes one safeguard out. */
#define NO_BUG 0
#define MOVE_WITHOUT_SECOND_LOOK 1
#define TRUST_OWN_MEMORY 2
#define RECEIVE_WITHOUT_PEEKING 3
#define POST_AFTER_ANOTHER_GROWTH 4
#define COMPLETE_BEFORE_POSTING 5
#define STAGE_LEAVES_OLD_MEMORY 6
#define STAGE_DOES_NOT_GATHER 7
#define GROW_WITHOUT_TELLING 8
#define MOVE_WITHOUT_TELLING 9
#define NO_LOOK_AFTER_DEATH 10
#define ONLY_GROWER_COMPLETES 11

/* Set once, before anything runs. */
hidden byte scenario, bug, slots, members;

c_decl {
    \#include <stdlib.h>
}

#include "steps.pml"

/* An allocation is named by its maker and its slot size, which goes up by 1 for a doubling. The
 * first, of size 0, is allocation 0. */
#define allocation(maker, size) ((maker) << 2 | (size))
#define size_of(memory) (memory & 3)
#define last_of(set) ((set) & 4 -> 2 : (set) >> 1)

/* The control block. */
byte latest, extents[GENERATIONS], generations[SLOTS];

/* The first message in the mailbox that follows each generation. Later ones are never seen. */
byte mailbox[GENERATIONS];

/* The attachments. The last three have a bit for each. */
byte held[MEMBERS] = 1, memories[MEMBERS * GENERATIONS];
byte locked, told, dead;
#define memory_of(generation) memories[me * GENERATIONS + (generation)]
#define newest_held last_of(held[me])

/* The truth, which only the checks see. */
byte holder[SLOTS];     /* 1 + a member */
byte in_use[SLOTS];     /* the generations that a slot's holder or frame depends on */
byte written_to[SLOTS]; /* an allocation */
byte has_frame, finished;
bool is_stopped;

#define lock() AWAIT(!(locked & bit(me))); locked = locked | bit(me)
#define unlock() locked = locked & ~bit(me)
#define gr_service_announce_memory() told = members & ~dead

/* == generations.c == */

inline gr_growth_complete(which, memory)
{
    STEP; extents[which] = size_of(memory); latest = max(latest, which)
}

inline adopt(memory)
{
    assert(size_of(memory) > size_of(memory_of(newest_held)));
    memory_of(newest_held + 1) = memory;
    held[me] = held[me] | bit(newest_held + 1)
}

/* The service thread's lock is held. */
inline gr_generations_catch_up()
{
    do
    :: STEP; message = mailbox[newest_held];
       if
       :: !message -> break
       :: else
       fi;
       mailbox[newest_held] = (bug == RECEIVE_WITHOUT_PEEKING -> 0 : message);
       adopt(message);
       if
       :: bug == ONLY_GROWER_COMPLETES && message >> 2 != me
       :: else -> gr_growth_complete(newest_held, message)
       fi
    od
}

inline gr_generations_post()
{
    STEP; mailbox[newest_held] = (mailbox[newest_held] -> mailbox[newest_held] : mine)
}

/* == growth.c == */

/* Sets generation and has_left. */
inline gr_growth_move_slot(keep)
{
    do
    :: STEP; generation = latest;
       if
       :: generations[slot] == (keep | bit(generation)) -> break /* which only its holder writes */
       :: else
       fi;
       STEP;
       has_left = has_left || (generations[slot] & ~(keep | bit(generation)));
       generations[slot] = keep | bit(generation);
       if
       :: bug == MOVE_WITHOUT_SECOND_LOOK -> break
       :: else
       fi
    od;
    in_use[slot] = in_use[slot] | bit(generation)
}

/* Takes from set the generations that are not finished. */
inline gr_growth_finished()
{
    STEP; set = set & (bit(latest) - 1);
    do
    :: set && scan < slots -> STEP; set = set & ~generations[scan]; scan++
    :: else -> scan = 0; break
    od
}

/* == memory.c == */

inline offer()
{
    lock();
    gr_generations_catch_up();
    if
    :: newest_held == generation || bug == POST_AFTER_ANOTHER_GROWTH ->
        if
        :: bug == COMPLETE_BEFORE_POSTING -> gr_growth_complete(generation + 1, mine)
        :: else
        fi;
        gr_generations_post();
        if
        :: bug == TRUST_OWN_MEMORY -> adopt(mine); gr_growth_complete(newest_held, mine)
        :: else -> gr_generations_catch_up()
        fi
    :: else
    fi;
    STEP;
    if
    :: bug != GROW_WITHOUT_TELLING -> gr_service_announce_memory()
    :: else
    fi;
    unlock();
    assert(latest > generation)
}

inline gr_memory_grow()
{
    do
    :: STEP; generation = latest;
       if
       :: extents[generation] >= size -> break
       :: else -> mine = allocation(me, max(size, extents[generation] + 1)); offer(); mine = 0
       fi
    od;
    generation = 0
}

inline gr_memory_note_slot_moved()
{
    set = (has_left && bug != MOVE_WITHOUT_TELLING -> bit(GENERATIONS) - 1 : 0); has_left = false;
    if
    :: set -> gr_growth_finished()
    :: else
    fi;
    if
    :: set -> set = 0; STEP; gr_service_announce_memory()
    :: else
    fi
}

/* For a generation that the caller's slot is in. */
inline gr_memory_use()
{
    if
    :: held[me] & bit(generation)
    :: else -> lock(); gr_generations_catch_up(); unlock()
    fi;
    assert(held[me] & bit(generation))
}

/* look_at_memory() of service.c, and the freeing that it starts. */
proctype service(byte me)
{
    byte message, set, scan;

    do
    :: atomic {
           AWAIT(told & ~locked & bit(me));
           told = told & ~bit(me); locked = locked | bit(me);
           gr_generations_catch_up();
           set = held[me] & ~bit(newest_held);
           if
           :: set -> gr_growth_finished()
           :: else
           fi;
           assert(!(set & (in_use[0] | in_use[1])));
           held[me] = held[me] & ~set; set = 0;
           unlock()
       }
    od
}

/* == The members == */

inline take_slot(condition)
{
    if
    :: AWAIT(!holder[0] && condition & 1) -> slot = 0
    :: AWAIT(slots > 1 && !holder[1] && condition & 2) -> slot = 1
    fi;
    holder[slot] = 1 + me
}

inline give_slot_back()
{
    STEP; holder[slot] = 0; slot = 0; generation = 0
}

/* A producer's slot starts empty. A stage's has a frame, and it adds a part of this size. */
proctype writer(byte me; byte size; bool is_stage)
{
    byte slot, generation, mine, message, set, scan, keep;
    bool has_left;

    atomic {
        if
        :: is_stage -> take_slot(has_frame); keep = bit(last_of(generations[slot]))
        :: else
        fi;
        gr_memory_grow();
        if
        :: is_stage -> keep = (bug == STAGE_LEAVES_OLD_MEMORY -> 0 : keep)
        :: else -> take_slot(3); in_use[slot] = 0
        fi;
        has_frame = has_frame & ~bit(slot);
        gr_growth_move_slot(keep);
        gr_memory_note_slot_moved();
        gr_memory_use();
        assert(size_of(memory_of(generation)) >= size);
        written_to[slot] = (is_stage && bug == STAGE_DOES_NOT_GATHER -> written_to[slot] : memory_of(generation));
        has_frame = has_frame | bit(slot);
        give_slot_back();
        finished = finished | bit(me)
    }
}

/* It reads any one frame, at any time. */
proctype reader(byte me)
{
    byte slot, generation, message;

    atomic {
        take_slot(has_frame);
        generation = last_of(generations[slot]);
        gr_memory_use();
        assert(memory_of(generation) == written_to[slot]);
        give_slot_back();
        finished = finished | bit(me)
    }
}

/* Halts a member and its service at any step. A killed one's peers hear its sockets close. */
proctype fate(byte victim; byte me; bool kills)
{
    atomic {
        halted = bit(victim) | bit(victim - 1);
        finished = finished | bit(me);
        is_stopped = !kills;
        if
        :: kills ->
            dead = bit(me);
            holder[0] = (holder[0] == 1 + me -> 0 : holder[0]);
            holder[1] = (holder[1] == 1 + me -> 0 : holder[1]);
            told = (bug == NO_LOOK_AFTER_DEATH -> told : members) & ~dead
        :: else
        fi
    }
}

/* == The mixes of members that are checked == */

hidden byte last, count;

inline attach()
{
    run service(count);
    members = members | bit(count);
    count++
}

#define add_producer(size) attach(); last = run writer(count - 1, size, false)
#define add_stage(size) attach(); last = run writer(count - 1, size, true)
#define add_reader() attach(); last = run reader(count - 1)

/* These befall the member that was added last. */
#define kill() run fate(last, count - 1, true)
#define stop() run fate(last, count - 1, false)

#define still_needed (bit(latest) | generations[0] | generations[1])
#define is_tidy(member) (!(members & ~dead & bit(member)) || !(held[member] & ~still_needed))
#define agrees(member, which) (!(held[member] & bit(which)) || \
    memories[member * GENERATIONS + which] == mailbox[which - 1])
#define check(member) assert(agrees(member, 1) && agrees(member, 2) && (is_stopped || is_tidy(member)))

init
{
    atomic {
        c_code { scenario = atoi(getenv("SCENARIO")); bug = atoi(getenv("BUG")); };
        generations[0] = 1; in_use[0] = 1; has_frame = 1; /* the first slot has a frame */
        if
        :: scenario == 1 -> /* two producers grow the ring at once, to different sizes */
            slots = 2;
            add_producer(1);
            add_producer(2)
        :: scenario == 2 -> /* one of two growers is killed */
            slots = 1;
            add_producer(1);
            add_producer(2);
            kill()
        :: scenario == 3 -> /* one of two growers is stopped */
            slots = 2;
            add_producer(1);
            add_producer(1);
            stop()
        :: scenario == 4 -> /* a stage's part does not fit, while a producer grows the ring */
            slots = 2;
            add_producer(2);
            add_stage(1)
        :: scenario == 5 -> /* a stage is killed as it makes room, and its slot is used again */
            slots = 1;
            add_producer(0);
            add_stage(1);
            kill()
        :: scenario == 6 -> /* a reader comes before or after a stage's move */
            slots = 1;
            add_reader();
            add_stage(1)
        :: scenario == 7 -> /* a ring with no frame grows, beside an attachment with no member */
            slots = 1;
            generations[0] = 0; in_use[0] = 0; has_frame = 0;
            attach(); finished = 1;
            add_producer(1)
        fi;
        run scheduler()
    };

    /* Nothing can move any more. */
    timeout -> assert(finished == members); check(0); check(1)
}
