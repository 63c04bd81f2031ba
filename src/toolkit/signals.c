#include "toolkit/signals.h"

#include "media/feed.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

atomic_int stop_requested;

/* Set a second after the request. From then on, blocking calls fail with EINTR every second, and
 * another request kills the process. */
static volatile sig_atomic_t stop_overdue;

static struct feed *volatile watched_feed;
static struct gpuring_consumer *volatile watched_consumer;
static struct media_context *volatile watched_media;
static atomic_bool hung_up;
static atomic_int hangup_fd;
static pthread_t main_thread;
static sigset_t handled_signals;

static void interrupt_watched(void)
{
    if (stop_requested && watched_feed)
        feed_interrupt(watched_feed);
    if (stop_requested && watched_consumer)
        gpuring_consumer_interrupt(watched_consumer, 1);
    if (stop_requested && watched_media)
        media_interrupt(watched_media);
}

static void on_signal(int number)
{
    int saved_errno = errno;

    if (!pthread_equal(pthread_self(), main_thread)) {
        /* Only the main thread knows that the watched handles are not being freed. */
        pthread_kill(main_thread, number);
    } else if (number == SIGALRM) {
        stop_overdue = stop_requested;
        alarm(stop_requested ? 1 : 0);
    } else if (stop_overdue) {
        signal(number, SIG_DFL);
        raise(number);
    } else if (!stop_requested) {
        stop_requested = 1;
        interrupt_watched();
        alarm(1);
    }
    errno = saved_errno;
}

void signals_install(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGALRM};
    struct sigaction action = {.sa_handler = on_signal};

    main_thread = pthread_self();
    sigemptyset(&handled_signals);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction inherited;

        sigaction(numbers[i], NULL, &inherited);
        if (numbers[i] == SIGHUP && inherited.sa_handler == SIG_IGN)
            continue; /* nohup */
        sigaddset(&handled_signals, numbers[i]);
        sigaction(numbers[i], &action, NULL);
    }
    /* A closed pipe and a file size limit become errors from write. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static void on_hangup(int number)
{
    int saved_errno = errno;

    (void)number;
    hung_up = true; /* partner: signals_take_hangup() */
    eventfd_write(hangup_fd, 1);
    errno = saved_errno;
}

void signals_keep_hangups(int wake_fd)
{
    hangup_fd = wake_fd;
    sigaction(SIGHUP, &(struct sigaction){.sa_handler = on_hangup, .sa_flags = SA_RESTART}, NULL);
}

bool signals_take_hangup(void)
{
    return atomic_exchange(&hung_up, false);
}

void signals_watch_feed(struct feed *feed)
{
    watched_feed = feed;
    interrupt_watched();
}

void signals_watch_consumer(struct gpuring_consumer *consumer)
{
    watched_consumer = consumer;
    interrupt_watched();
}

void signals_watch_media(struct media_context *context)
{
    watched_media = context;
    interrupt_watched();
}

enum status wait_readable(int fd, int64_t timeout_ns)
{
    struct pollfd watch = {.fd = fd, .events = POLLIN};
    int64_t deadline = now_ns() + timeout_ns;
    sigset_t usual;
    int ready = 0;

    /* Signals get through only inside ppoll, so none slips in between the check and the sleep. */
    pthread_sigmask(SIG_BLOCK, &handled_signals, &usual);
    while (!stop_requested) {
        int64_t now = now_ns();
        int64_t left = deadline > now ? deadline - now : 0;
        struct timespec limit = {.tv_sec = left / SECOND, .tv_nsec = left % SECOND};

        ready = ppoll(&watch, 1, timeout_ns < 0 ? NULL : &limit, &usual);
        if (ready >= 0 || errno != EINTR)
            break;
    }
    pthread_sigmask(SIG_SETMASK, &usual, NULL);

    if (stop_requested)
        return STATUS_END;
    return ready ? STATUS_OK : STATUS_TIMEOUT;
}

enum status sleep_for(int64_t ns)
{
    if (ns > 0)
        wait_readable(-1, ns);
    return stop_requested ? STATUS_END : STATUS_OK;
}
