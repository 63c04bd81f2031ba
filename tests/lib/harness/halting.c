#include "halting.h"

#include <signal.h>
#include <sys/wait.h>

#define STEP_NAME(name) #name,
static const char *const step_names[] = {GR_STEPS(STEP_NAME)};

static atomic_long steps_to_go;
static action *_Atomic interjections[STEP_COUNT];

void interject(enum step step, action *what)
{
    interjections[step] = what;
}

void gpuring_test_step(enum step step)
{
    action *interjection = atomic_exchange(&interjections[step], NULL);

    if (interjection)
        interjection(0);
    if (steps_to_go <= 0 || !(board->word[WATCHED] & 1L << step) || --steps_to_go > 0)
        return;
    /* The test driver's streams stop with their process, which a real GPU's do not. */
    if (board->word[FATE] == STOPPED && (1L << step & (STREAMING | OFFERING)))
        for (int i = 0; i < STREAMS; i++)
            kit_stream_sync(kit(), stream(i));
    board->word[HALTED_AT] = step;
    raise(SIGSTOP);
}

ACTION(arm)
{
    kit();
    steps_to_go = n;
}

void disarm(void)
{
    steps_to_go = 0;
}

bool has_halted(const struct peer *victim)
{
    int status;

    if (waitpid(victim->pid, &status, WUNTRACED | WNOHANG) != victim->pid)
        return false;
    ck_assert_msg(WIFSTOPPED(status), "the victim failed");
    printf("    at %s\n", step_names[board->word[HALTED_AT]]);
    return true;
}

bool await_halt(const struct peer *victim)
{
    while (!has_halted(victim))
        if (finished(victim, MS))
            return false;
    return true;
}

long play(scenario *story, long role, long watched, enum fate fate)
{
    long reached = 0;

    for (long nth = 1;; nth++) {
        bool halted;

        open_board();
        board->word[WATCHED] = watched;
        board->word[FATE] = fate;
        halted = story(nth, role);
        dismiss_all();
        end_work();
        leave_all();
        if (!halted)
            return reached;
        reached |= 1L << board->word[HALTED_AT];
    }
}

void insist_on(long wanted, long reached)
{
    for (int step = 0; step < STEP_COUNT; step++)
        ck_assert_msg(!(wanted & ~reached & 1L << step), "%s was never reached", step_names[step]);
}
