/* == Steps, at any of which a process may be killed or stopped == */

#define bit(n) (1 << (n))
#define max(a, b) ((a) > (b) -> (a) : (b))

/* A process runs alone from one STEP to the next, so Spin stores no state in between. */
chan turn = [0] of {byte};
short halted; /* a bit for each process */

#define STEP turn?eval(_pid)
#define AWAIT(condition) (!(halted & bit(_pid)) && (condition))
#define OFFER(process) :: turn!((halted & bit(process)) -> 0 : process)

proctype scheduler()
{
    do
    OFFER(1) OFFER(2) OFFER(3) OFFER(4) OFFER(5) OFFER(6)
    od
}
