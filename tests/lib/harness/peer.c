/* Starts other processes, and has them call this program's functions. */
#include "harness.h"

#include <fcntl.h>
#include <linux/securebits.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define MAX_PEERS 64
#define CHANNEL_FD 40 /* where a peer finds its channel, and the board */
#define BOARD_FD 41
#define NAMESPACES (CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWNS)

/* Each process loads the program at its own address, so a function travels as a distance. */
struct command {
    uintptr_t distance;
    long n;
};

struct board *board;

static struct peer peers[MAX_PEERS];
static int board_fd = -1;

static void map_board(int fd)
{
    board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    ck_assert_ptr_ne(board, MAP_FAILED);
}

void open_board(void)
{
    if (board_fd < 0) {
        board_fd = SYS(memfd_create("board", MFD_CLOEXEC));
        SYS(ftruncate(board_fd, sizeof(*board)));
        map_board(board_fd);
    }
    memset(board, 0, sizeof(*board));
}

static pid_t fork_contained(void)
{
    pid_t pid = syscall(SYS_clone, NAMESPACES | SIGCHLD, 0, 0, 0, 0);

    if (pid == 0 && (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
                     mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL)))
        _exit(EXIT_FAILURE);
    return pid;
}

bool can_contain(void)
{
    int status = -1;
    pid_t pid = fork_contained();

    if (pid == 0)
        _exit(EXIT_SUCCESS);
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

static struct peer *launch(pid_t (*fork_somehow)(void), bool keep_capabilities)
{
    struct peer *peer = peers;
    int ends[2];

    while (peer->pid)
        ck_assert_ptr_ne(++peer, peers + MAX_PEERS);
    SYS(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));
    *peer = (struct peer){.pid = SYS(fork_somehow()), .channel = ends[0]};
    if (peer->pid == 0) {
        int channel = fcntl(ends[1], F_DUPFD_CLOEXEC, BOARD_FD + 1);
        int shared = fcntl(board_fd, F_DUPFD_CLOEXEC, BOARD_FD + 1);

        if (dup2(channel, CHANNEL_FD) >= 0 && dup2(shared, BOARD_FD) >= 0 &&
            prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
            (keep_capabilities || prctl(PR_SET_SECUREBITS, SECBIT_NOROOT) == 0))
            execl("/proc/self/exe", "peer", "peer", NULL);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    return peer;
}

struct peer *spawn(void)
{
    return launch(fork, true);
}

static ACTION(take_up_work)
{
    SYS(setenv("GPURING_DIR", board->directory, 1));
}

static ACTION(lay_down_work)
{
    end_work();
    leave_all();
}

struct peer *hire(void)
{
    struct peer *peer = peers;

    while (peer < peers + MAX_PEERS && !peer->resting)
        peer++;
    if (peer == peers + MAX_PEERS)
        peer = spawn();
    peer->hired = true;
    peer->resting = false;
    snprintf(board->directory, sizeof(board->directory), "%s", ring_directory());
    return in(peer, take_up_work, 0);
}

struct peer *spawn_contained(bool keep_capabilities)
{
    return launch(fork_contained, keep_capabilities);
}

struct peer *start_action(struct peer *peer, action *what, const char *name, long n)
{
    struct command command = {(uintptr_t)what - (uintptr_t)be_peer, n};

    ck_assert_msg(!peer->doing, "the peer is still in %s", peer->doing);
    peer->doing = name;
    SYS(send(peer->channel, &command, sizeof(command), MSG_NOSIGNAL));
    return peer;
}

bool finished(const struct peer *peer, int64_t timeout_ns)
{
    return readable(peer->channel, timeout_ns);
}

struct peer *finish(struct peer *peer)
{
    char done;

    ck_assert_msg(finished(peer, 2 * PATIENCE), "a peer hangs in %s", peer->doing);
    ck_assert_msg(read(peer->channel, &done, 1) == 1, "a peer failed in %s", peer->doing);
    peer->doing = NULL;
    return peer;
}

int reap(struct peer *peer)
{
    int status = -1;

    TEMP_FAILURE_RETRY(waitpid(peer->pid, &status, 0));
    close(peer->channel);
    peer->pid = 0;
    return status;
}

void dismiss(struct peer *peer)
{
    if (peer->doing)
        finish(peer);
    if (peer->hired && backend == ON_GPU) {
        in(peer, lay_down_work, 0)->resting = true;
        return;
    }
    SYS(shutdown(peer->channel, SHUT_WR));
    ck_assert_msg(reap(peer) == 0, "a peer failed as it left");
}

void kill_peer(struct peer *peer)
{
    int status;

    SYS(kill(peer->pid, SIGKILL));
    status = reap(peer);
    ck_assert_msg(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "a peer had failed already");
}

void stop_peer(struct peer *peer)
{
    int status = 0;

    SYS(kill(peer->pid, SIGSTOP));
    SYS(waitpid(peer->pid, &status, WUNTRACED));
    ck_assert_msg(WIFSTOPPED(status), "a peer had failed already");
}

void continue_peer(struct peer *peer)
{
    SYS(kill(peer->pid, SIGCONT));
}

void dismiss_all(void)
{
    for (struct peer *peer = peers; peer < peers + MAX_PEERS; peer++)
        if (peer->pid && !peer->resting)
            dismiss(peer);
}

void kill_all(void)
{
    for (struct peer *peer = peers; peer < peers + MAX_PEERS; peer++)
        if (peer->pid && !peer->resting && kill(peer->pid, SIGKILL) == 0)
            reap(peer);
}

START_TEST(obey)
{
    struct command command;

    SYS(fcntl(CHANNEL_FD, F_SETFD, FD_CLOEXEC));
    map_board(board_fd = BOARD_FD);
    while (TEMP_FAILURE_RETRY(read(CHANNEL_FD, &command, sizeof(command))) == sizeof(command)) {
        ((action *)((uintptr_t)be_peer + command.distance))(command.n);
        SYS(send(CHANNEL_FD, "", 1, MSG_NOSIGNAL));
    }
    lay_down_work(0);
}

/* A peer is a Check test of its own, so that it can assert. */
void be_peer(void)
{
    exit(run_in_check(obey, 1, CK_NOFORK, NULL, NULL) ? EXIT_SUCCESS : EXIT_FAILURE);
}
