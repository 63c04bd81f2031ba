AM_TESTS_ENVIRONMENT = export CC="$(CC)";
TESTS = check.sh
EXTRA_DIST = check.sh reader.pml recovery.pml ring.pml scenarios.pml slot.pml state.pml writer.pml
