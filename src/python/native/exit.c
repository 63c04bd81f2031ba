#include "exit.h"

#include "hold.h"

static int is_alone;

/* Another thread may use its frame until the very end, so that slot must not be reused before. */
static bool may_give_back(const struct hold *hold)
{
    return is_alone || hold->thread == exiting_thread;
}

/* Uses no Python, and so lets no other thread take the GIL. */
static void leave(struct member *member)
{
    int (*give_back)(struct gpuring_frame *, gpuring_stream) =
        member->writes ? gpuring_cancel : gpuring_release;

    member->closed = true;
    member_update_interrupt(member);
    while (atomic_load(&member->calls) > 0) /* partner: WITHOUT_GIL_ON() */
        usleep(1000);

    if (member->arriving && member->writes)
        gpuring_cancel(member->arriving, GPURING_NO_STREAM);
    member->arriving = NULL;
    for (struct hold *hold = LIST_FIRST(&member->held); hold; hold = LIST_NEXT(hold, link)) {
        if (hold->frame && may_give_back(hold) && give_back(hold->frame, hold->stream) != -EINVAL)
            hold->frame = NULL;
    }
    for (; member->parked; member->parked = member->parked->next)
        give_back(member->parked->handle, member->parked->stream);
    if (!member->freed)
        member_free_handle(member);
    member->freed = true;
    member->ring = NULL; /* never closed, so that its slots stay mapped for other threads */
}

void exit_leave_every_ring(void)
{
    for (struct member *member = LIST_FIRST(&all_members); member; member = LIST_NEXT(member, link))
        if (!member_is_inherited(member))
            leave(member);
}

static bool others_are_writing(void)
{
    for (struct member *member = LIST_FIRST(&all_members); member; member = LIST_NEXT(member, link))
        for (struct hold *hold = LIST_FIRST(&member->held); hold; hold = LIST_NEXT(hold, link))
            if (!member_is_inherited(member) && member->writes && !may_give_back(hold))
                return true;
    return false;
}

/* From here on, other threads stop at their next wait. They get a second to finish their frames. */
static PyObject *begin_exit(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords)
{
    HOLD_MODULE_LOCK();
    int failed, leaves_now;

    if (!PyArg_ParseTupleAndKeywords(args, keywords, "ppp",
                                     KEYWORDS("failed", "alone", "leaves_now"), &failed, &is_alone,
                                     &leaves_now))
        return NULL;
    exiting_thread = PyThread_get_thread_ident();
    for (struct member *member = LIST_FIRST(&all_members); member; member = LIST_NEXT(member, link))
        if (failed && !member_is_inherited(member) && !member->freed)
            gpuring_producer_fail(member->producer);
    for (int64_t end = now_ns() + SECOND; others_are_writing() && now_ns() < end;)
        WITHOUT_GIL(usleep(1000));
    if (leaves_now)
        exit_leave_every_ring();
    return Py_NewRef(Py_None);
}

PyMethodDef exit_functions[] = {{"begin_exit", WITH_KEYWORDS(begin_exit), NULL}, {0}};
