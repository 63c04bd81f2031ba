AM_TESTS_ENVIRONMENT = export CC="$(CC)";
TESTS = check.sh
EXTRA_DIST = check.sh death.pml reader.pml ring.pml scenarios.pml slot.pml state.pml writer.pml
