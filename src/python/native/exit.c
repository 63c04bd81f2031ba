/* Leaves every ring when the program ends. A daemon thread keeps objects alive to the last, and a
 * forked child of multiprocessing frees none, so their members would otherwise read as crashed. */
#include "native.h"

static struct member_list members;

/* The thread that is ending the program, or 0. */
static unsigned long exiting_thread;
static bool is_alone;

void exit_track(struct member *member)
{
    LIST_INSERT_HEAD(&members, member, link);
}

void exit_stop_other_thread(void)
{
    if (!exiting_thread || exiting_thread == PyThread_get_thread_ident())
        return;
    PyEval_SaveThread();
    for (;;)
        pause();
}

static bool is_ours(const struct member *member)
{
    return member->pid == this_process;
}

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

    member_interrupt(member);
    while (atomic_load(&member->calls) > 0) /* partner: UNLOCKED_ON() */
        usleep(1000);

    if (member->arriving && member->writes)
        gpuring_cancel(member->arriving, GPURING_NO_STREAM);
    member->arriving = NULL;
    for (struct hold *hold = LIST_FIRST(&member->held); hold; hold = LIST_NEXT(hold, link)) {
        if (hold->frame && may_give_back(hold) && give_back(hold->frame, hold->stream) != -EINVAL)
            hold->frame = NULL;
    }
    for (; member->parked; member->parked = member->parked->next)
        give_back(member->parked->frame, member->parked->stream);
    if (!member->freed)
        member_free_handle(member);
    member->freed = true;
    member->ring = NULL; /* never closed, so that its slots stay mapped for other threads */
}

static void leave_every_ring(void)
{
    for (struct member *member = LIST_FIRST(&members); member; member = LIST_NEXT(member, link))
        if (is_ours(member))
            leave(member);
}

void exit_install(void)
{
    exiting_thread = 0; /* a program that embeds Python may start it again */
    Py_AtExit(leave_every_ring);
}

static PyObject *begin_exit(PyObject *Py_UNUSED(module), PyObject *args)
{
    HOLD_MODULE_LOCK();
    int failed, alone;

    if (!PyArg_ParseTuple(args, "pp", &failed, &alone))
        return NULL;
    exiting_thread = PyThread_get_thread_ident();
    is_alone = alone;
    for (struct member *member = LIST_FIRST(&members); member; member = LIST_NEXT(member, link))
        if (failed && is_ours(member) && !member->freed)
            gpuring_producer_fail(member->producer);
    return Py_NewRef(Py_None);
}

static PyObject *others_are_writing(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    for (struct member *member = LIST_FIRST(&members); member; member = LIST_NEXT(member, link))
        for (struct hold *hold = LIST_FIRST(&member->held); hold; hold = LIST_NEXT(hold, link))
            if (is_ours(member) && member->writes && !may_give_back(hold))
                return Py_NewRef(Py_True);
    return Py_NewRef(Py_False);
}

static PyObject *leave_all(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    leave_every_ring();
    return Py_NewRef(Py_None);
}

PyMethodDef exit_functions[] = {
    {"begin_exit", begin_exit, METH_VARARGS, NULL},
    {"others_are_writing", others_are_writing, METH_NOARGS, NULL},
    {"leave_all", leave_all, METH_NOARGS, NULL},
    {0},
};
