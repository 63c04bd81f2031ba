"""`old`, `new` and `upgraded` run a release's programs, as in `old.tool("ls")`.

All see the same rings. A test that takes `old` or `upgraded` runs once for each past release.
"""

import pytest
import releases
from programs import Side


@pytest.fixture(scope="session", params=releases.RELEASES)
def old_release(request):
    return releases.past(request.param)


@pytest.fixture(scope="session")
def new_release():
    return releases.current()


@pytest.fixture
def side(tmp_path_factory):
    """Makes a side from a release, and the release whose library it loads."""
    folder, made = tmp_path_factory.mktemp("t"), []  # short, since it holds sockets
    (folder / "rings").mkdir()

    def side(release, library):
        logs = folder / str(len(made))
        logs.mkdir()
        made.append(Side(release, library.library, logs))
        return made[-1]

    yield side
    for each in made:
        each.close()


@pytest.fixture
def old(side, old_release):
    return side(old_release, library=old_release)


@pytest.fixture
def new(side, new_release):
    return side(new_release, library=new_release)


@pytest.fixture
def upgraded(side, old_release, new_release):
    """The old programs, with their own test driver, on the new shared library."""
    return side(old_release, library=new_release)


@pytest.fixture(params=["host", "device"])
def memory(request):
    return request.param
