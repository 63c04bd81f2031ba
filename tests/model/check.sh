#!/bin/sh
# Verifies every scenario of ring.pml, and that each seeded bug breaks one.
#
# To see how a run fails, keep the verifier and replay its trail:
#   KEEP=dir make check; cd dir; SCENARIO=7 BUG=9 ./pan -E; SCENARIO=7 BUG=9 ./pan -r ring.pml.trail
set -eu
. "$(dirname "$0")/../tap.sh"
if ! command -v spin >/dev/null; then
    echo "1..0 # SKIP needs spin"
    exit 77
fi
source=$(cd "${srcdir:-.}" && pwd)
work=${KEEP:-$(mktemp -d)}
[ -n "${KEEP:-}" ] || trap 'rm -rf "$work"' EXIT
mkdir -p "$work"
cp -f "$source"/*.pml "$work"
cd "$work"
spin -a ring.pml
# Optimising so large a verifier takes longer than it saves.
${CC:-cc} -O0 -w -DSAFETY -DNOREDUCE -DNOFAIR -DMEMLIM=1500 -o pan pan.c

# verify SCENARIO BUG PATTERN: the search ends with PATTERN, and no limit cut it short.
verify() {
    number=$(sed -n "s/^#define $2 //p" ring.pml)
    SCENARIO=$1 BUG=${number:?} ./pan -E -n -w22 >log 2>&1 || true
    if grep -q "$3" log && ! grep -Eq 'depth too small|MEMLIM|out of memory' log; then
        pass "scenario $1, $2: $(grep -Eo 'assertion violated|[0-9]+ states, stored' log | xargs)"
    else
        cat log
        fail "scenario $1, $2"
    fi
}

catch() {
    verify "$1" "$2" 'assertion violated'
}

for scenario in $(seq "$(grep -c ':: scenario ==' scenarios.pml)"); do
    verify "$scenario" NO_BUG 'errors: 0'
done
catch 2 CLAIM_WITHOUT_SECOND_CHECK
catch 1 REUSE_WITH_PENDING_FENCE
catch 4 TRUST_FRAME_BEFORE_PIN
catch 12 RECLAIM_BEFORE_QUIESCENT
catch 10 SIGNAL_BEFORE_LOSING
catch 10 NO_SECOND_LOOK_AT_PROGRESS
catch 11 FORCE_WITHOUT_STATE_CHECK
catch 2 RELEASE_WITHOUT_WAKING
catch 7 CURSORS_WITHOUT_RESCAN
catch 8 STAGE_TAKES_WITHOUT_CAS
catch 10 PROGRESS_BEFORE_NUMBER
catch 11 LOOK_AT_LOG_AFTER_STATE
catch 13 END_WITHOUT_SECOND_LOOK_AT_RUNS
catch 13 LOOK_FOR_ENDING_FIRST
catch 14 RETIRE_BEFORE_FAILING
catch 15 GONE_BEFORE_NOTING_CRASH
catch 16 ADD_TO_CRASHES
catch 18 NO_WAITING_FOR_DURABLE
catch 17 LOOK_FOR_DURABLE_FIRST
catch 19 REMOVE_WITHOUT_WAKING
catch 20 LOOK_AT_REPLACED_LAST
catch 20 END_REPLACED_RING
catch 20 HEAD_BEFORE_PRODUCERS
catch 21 WAIT_FOR_ABSENT_STAGE
catch 21 NO_SECOND_LOOK_AT_STAGE
catch 22 BACKLOG_WITHOUT_PIN
catch 23 STANDBY_WITHOUT_TIMER
catch 24 NO_WAKING_OF_FELLOW

finish
