"""`old` and `new` run a release's programs: `old.tool("ls")`, or `new.python(code)`.

Both see the same rings and the same test driver. A test that takes `old` runs once for each
past release, and one that takes `sides` runs once more with the two swapped.
"""

import pytest
import releases
from programs import Side


@pytest.fixture(scope="session", params=releases.RELEASES)
def old_release(request):
    return releases.past(request.param)


@pytest.fixture(scope="session")
def new_release(tmp_path_factory):
    return releases.current(tmp_path_factory.mktemp("tree"))


@pytest.fixture
def side(tmp_path_factory):
    """Makes a side from a release, the release whose library it loads, and a test driver."""
    folder, made = tmp_path_factory.mktemp("t"), []  # short, since it holds sockets
    (folder / "rings").mkdir()

    def side(release, library, driver):
        logs = folder / str(len(made))
        logs.mkdir()
        made.append(Side(release, library.library, driver.test_driver, logs))
        return made[-1]

    yield side
    for each in made:
        each.close()


@pytest.fixture
def old(side, old_release, new_release):
    return side(old_release, library=old_release, driver=new_release)


@pytest.fixture
def new(side, new_release):
    return side(new_release, library=new_release, driver=new_release)


@pytest.fixture
def upgraded(side, old_release, new_release):
    """The old programs, with their own test driver, on the new shared library."""
    return side(old_release, library=new_release, driver=old_release)


@pytest.fixture(params=["old-new", "new-old"])
def sides(request, old, new):
    return (old, new) if request.param == "old-new" else (new, old)


@pytest.fixture(params=["host", "device"])
def memory(request):
    return request.param
