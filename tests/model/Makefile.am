AM_TESTS_ENVIRONMENT = export CC="$(CC)";
TESTS = check.sh
EXTRA_DIST = check.sh end_of_stream.pml find.pml follow.pml follower.pml group.pml growth.pml joiner.pml \
	joining.pml joining_scenarios.pml joining_state.pml reader.pml reader_start.pml \
	offer.pml recovery.pml ring.pml scenarios.pml slot.pml state.pml steps.pml writer.pml
