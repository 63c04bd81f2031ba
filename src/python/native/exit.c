#include "exit.h"

#include "hold.h"

static int is_alone;
static PyObject *watcher; /* gpuring._exit */
static bool awaits_status;
static struct parked *adopted; /* producers */

/* Another thread may use its frame until the very end, so that slot must not be reused before. */
static bool may_give_back(const struct hold *hold)
{
    return is_alone || hold->thread == exiting_thread;
}

static int give_back(struct gpuring_frame *frame, gpuring_stream stream, bool cancels)
{
    return (cancels ? gpuring_cancel : gpuring_release)(frame, stream);
}

/* Uses no Python, and so lets no other thread take the GIL. */
static void leave(struct member *member)
{
    member->closed = true;
    member_update_interrupt(member);
    while (atomic_load(&member->calls) > 0) /* partner: WITHOUT_GIL_ON() */
        usleep(1000);

    if (member->arriving && (member->writes || member->is_worker))
        gpuring_cancel(member->arriving, GPURING_NO_STREAM);
    member->arriving = NULL;
    for (struct hold *hold = LIST_FIRST(&member->held); hold; hold = LIST_NEXT(hold, link)) {
        if (hold->frame && may_give_back(hold) &&
            give_back(hold->frame, hold->stream, hold->cancels) != -EINVAL)
            hold->frame = NULL;
    }
    for (; member->parked; member->parked = member->parked->next)
        give_back(member->parked->handle, member->parked->stream, member->parked->cancels);
    if (!member->freed)
        member_free_handle(member);
    member->freed = true;
    member->ring = NULL; /* never closed, so that its slots stay mapped for other threads */
}

static void leave_every_ring(void)
{
    for (struct member *member = LIST_FIRST(&all_members); member; member = LIST_NEXT(member, link))
        if (!member_is_inherited(member))
            leave(member);
}

/* Fails the open producers' streams, and the open jobs. Uses no Python. */
static void fail_members(void)
{
    for (struct member *member = LIST_FIRST(&all_members); member;
         member = LIST_NEXT(member, link)) {
        if (member_is_inherited(member))
            continue;
        if (!member->freed)
            gpuring_producer_fail(member->producer);
        for (struct hold *hold = LIST_FIRST(&member->held); hold; hold = LIST_NEXT(hold, link))
            hold_end_job(hold, true);
    }
}

static void leave_with_status(int status, void *Py_UNUSED(context))
{
    if (status != 0)
        fail_members();
    for (struct parked *next; adopted; adopted = next) {
        next = adopted->next;
        if (status != 0)
            gpuring_producer_fail(adopted->handle);
        gpuring_producer_free(adopted->handle);
        free(adopted);
    }
    leave_every_ring();
}

/* Being the last to be registered, the handler runs before CUDA's. */
void exit_after_python(void)
{
    if (!awaits_status || on_exit(leave_with_status, NULL) != 0)
        leave_with_status(0, NULL);
    awaits_status = false;
    watcher = NULL;
}

void exit_adopt(struct member *member)
{
    if (!member->producer || member->closed || member_is_inherited(member))
        return;
    if (watcher && !exiting_thread && !PyEval_GetFrame())
        call_from_deallocator(watcher, "collected_outside_python");

    struct parked *parked = awaits_status ? malloc(sizeof *parked) : NULL;
    if (parked) {
        member_retry_parked(member);
        *parked = (struct parked){.next = adopted, .handle = member->producer};
        adopted = parked;
        member->producer = NULL;
    }
}

static PyObject *watch_exit(PyObject *Py_UNUSED(module), PyObject *object)
{
    watcher = Py_NewRef(object);
    return Py_NewRef(Py_None);
}

static PyObject *fail_program(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    fail_members();
    return Py_NewRef(Py_None);
}

/* From here on, a producer that is not closed ends as the exit status says. */
static PyObject *await_status(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    awaits_status = true;
    return Py_NewRef(Py_None);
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
    int leaves_now;

    if (!PyArg_ParseTupleAndKeywords(args, keywords, "pp", KEYWORDS("alone", "leaves_now"),
                                     &is_alone, &leaves_now))
        return NULL;
    exiting_thread = PyThread_get_thread_ident();
    for (int64_t end = now_ns() + SECOND; others_are_writing() && now_ns() < end;)
        WITHOUT_GIL(usleep(1000));
    if (leaves_now)
        leave_every_ring();
    return Py_NewRef(Py_None);
}

PyMethodDef exit_functions[] = {
    {"watch_exit", watch_exit, METH_O, NULL},
    {"fail_program", fail_program, METH_NOARGS, NULL},
    {"await_status", await_status, METH_NOARGS, NULL},
    {"begin_exit", WITH_KEYWORDS(begin_exit), NULL},
    {0},
};
