"""These tests run the real worker on a real pool of their own. Where there can be no pool they are skipped,
unless HIERGEN_TEST_POOL is set."""

import os

import pytest

from hiergen.errors import HiergenError
from hiergen.run.pool import schedd
from hiergen.run.pool.personal import PersonalPool
from tests.pool.harness import hiergen, result_of, write_data


@pytest.fixture(scope="session")
def lacking():
    return pytest.fail if os.environ.get("HIERGEN_TEST_POOL") else pytest.skip


@pytest.fixture(scope="package", autouse=True)
def pool(tmp_path_factory, lacking):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HIERGEN_POOL", str(tmp_path_factory.mktemp("pool")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("CONDOR_CONFIG", os.devnull)
        pool = PersonalPool()
        (pool.home / "local.conf").write_text("SEC_DEFAULT_AUTHENTICATION_METHODS = IDTOKENS, FS")
        try:
            schedd.bindings()
            pool.start(slots=4)
        except HiergenError as error:
            lacking(str(error))
        assert schedd.has_pool()
        yield pool
        pool.stop()


@pytest.fixture(scope="package")
def search(tmp_path_factory):
    data = write_data(tmp_path_factory.mktemp("data"))
    return [*data, "--preset", "paper", "--population", "8", "--generations", "1"]


@pytest.fixture(scope="package")
def expected(search, tmp_path_factory):
    run = tmp_path_factory.mktemp("clean") / "run"
    hiergen("evolve", *search, "--out", run, "--jobs", "1")
    return result_of(run)


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"
