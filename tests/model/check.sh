#!/bin/sh
# Verifies every scenario of the four models, and that each seeded bug breaks one.
#
# To see how a run fails, keep the verifier and replay its trail:
#   KEEP=dir make check; cd dir; export SCENARIO=7 BUG=9; ./ring -E; ./ring -r ring.pml.trail
# The verifier of joining.pml also needs -a, to look for cycles.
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

# build MODEL OPTIONS [CFLAGS...]: makes the verifier that later lines run, with these options.
build() {
    model=$1 options=$2
    shift 2
    spin -a "$model.pml"
    # Optimising so large a verifier takes longer than it saves.
    ${CC:-cc} -O0 -w -DNOREDUCE -DNOFAIR -DMEMLIM=1500 "$@" -o "$model" pan.c
}

# verify SCENARIO BUG PATTERN: the search ends with PATTERN, and no limit cut it short.
verify() {
    number=$(sed -n "s/^#define $2 //p" "$model.pml")
    # shellcheck disable=SC2086 # a list of options
    SCENARIO=$1 BUG=${number:?} "./$model" -E -n $options >log 2>&1 || true
    if grep -q "$3" log && ! grep -Eq 'depth too small|MEMLIM|out of memory' log; then
        found=$(grep -Eo 'assertion violated|[0-9]+ states, stored' log | xargs)
        pass "$model, scenario $1, $2: $found"
    else
        cat log
        fail "$model, scenario $1, $2"
    fi
}

catch() {
    verify "$1" "$2" 'assertion violated'
}

# verify_all FILE: each scenario in it has no error.
verify_all() {
    for scenario in $(seq "$(grep -c ':: scenario ==' "$1")"); do
        verify "$scenario" NO_BUG 'errors: 0'
    done
}

build ring -w22 -DSAFETY
verify_all scenarios.pml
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
catch 25 CRASH_ONLY_IN_LAST_RUN
catch 14 CRASH_IS_NEVER_OVER
catch 25 LATE_ENDING_COVERS_CRASH
catch 26 TRUST_FRAME_BEFORE_PIN
catch 27 LIVE_WAITS_FOR_READERS
catch 28 LIVE_OVERRUNS_STAGE
catch 29 TRUST_FRAME_BEFORE_PIN
catch 29 FIND_WITH_PENDING_FENCE
catch 29 LOOK_AT_OWN_FENCE_FIRST
catch 29 EVERY_USER_UNPINS

build joining '-a -w20'
verify_all joining_scenarios.pml
catch 3 NO_ANNOUNCEMENT
catch 4 ANNOUNCE_BEFORE_LIVE
catch 1 LOOK_BEFORE_WATCHING
catch 3 LEAVE_WITHOUT_LOOKING
catch 3 LOOK_AT_FRAMES_BEFORE_PRODUCERS
catch 2 NO_RESUME
catch 2 RESUME_WITHOUT_RUN
catch 2 RESUME_WITHOUT_COUNTING
verify 5 LINGERERS_WAKE 'acceptance cycle (at depth'
catch 5 REMOVE_LISTENER_BEFORE_UNLOCKING
catch 6 NO_RETRY
catch 9 GAP_NOT_TOLD
catch 9 NO_LAST_LOOK
catch 7 NO_COUNT_BETWEEN
catch 7 NO_CHECK_OF_NEW_WATCH
catch 1 FORGET_WAKE_WHILE_OPENING
catch 7 WAKE_BEFORE_NEWS
catch 8 COLLECT_BEFORE_DRAINING

build growth -w20 -DSAFETY
verify_all growth.pml
catch 1 MOVE_WITHOUT_SECOND_LOOK
catch 1 TRUST_OWN_MEMORY
catch 1 RECEIVE_WITHOUT_PEEKING
catch 1 POST_AFTER_ANOTHER_GROWTH
catch 2 COMPLETE_BEFORE_POSTING
catch 2 NO_LOOK_AFTER_DEATH
catch 3 ONLY_GROWER_COMPLETES
catch 4 STAGE_LEAVES_OLD_MEMORY
catch 6 STAGE_DOES_NOT_GATHER
catch 1 MOVE_WITHOUT_TELLING
catch 7 GROW_WITHOUT_TELLING

build offer -w21 -DSAFETY
verify_all offer.pml
catch 1 OFFER_KEEPS_NO_SLOT
catch 3 FIRE_BEFORE_FENCE
catch 4 OPEN_BEFORE_QUIET
catch 1 TRUST_OWN_ORDER
catch 1 TRIGGER_BEFORE_ORDER
catch 4 OFFER_WITHOUT_CAS
catch 4 OFFER_OVERTAKES_ENDING
catch 1 TRUST_ANY_TICKET
catch 1 ONLY_PRODUCER_FIRES
catch 2 IGNORE_THE_WATCH

finish
