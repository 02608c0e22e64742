import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hiergen.errors import InputError
from hiergen.run.execution import PROFILES, Execution, Site, read_site
from hiergen.run.pool.sizing import Pace, batch_sizes


def site_from(tmp_path, text):
    (tmp_path / "site.toml").write_text(text)
    return read_site(tmp_path / "site.toml")


@pytest.mark.parametrize("name", PROFILES)
def test_profiles_assume_no_shared_disk(name):
    assert read_site(name).transfer


def test_a_file_refines_a_profile_and_its_paths_are_its_own(tmp_path):
    site = site_from(tmp_path, '\ufeff[site]\nprofile = "ospool"\ncontainer_image = "w.sif"\nextra = ["+A = 1"]')
    assert site.extra == (*read_site("ospool").extra, "+A = 1")
    assert site.container_image == str(tmp_path / "w.sif")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[site]\nmemory = 4", "memory: is not a known setting"),
        ('[site]\nmemory_mb = "4GB"', "memory_mb: .*integer"),
        ('[site]\nrequirements = "true\\nqueue 9"', "one line"),
        ('[site]\nextra = ["arguments = $$(Name)"]', r"without \$\$"),
        ('[site]\nextra = ["Queue 5"]', "queue statement"),
        ('[site]\nprofile = "mars"', "must be one of"),
        ('[site]\ncontainer_image = "w.sif"', "needs transfer"),
        ("transfer = true", r"under a \[site\] heading"),
        ("[site", "site.toml: Expected"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        site_from(tmp_path, text)


@settings(derandomize=True)
@given(st.integers(1, 5000), st.floats(0, 100), st.none() | st.integers(1, 50))
def test_default_batches_hold_every_tree_and_outweigh_their_overhead(trees, seconds, jobs):
    sizes = batch_sizes(trees, Execution(backend="condor", jobs=jobs), Pace(2, seconds))
    assert sum(sizes) == trees and max(sizes) - min(sizes) <= 1 <= min(sizes)
    assert len(sizes) <= (jobs or trees)
    assert len(sizes) == 1 or trees * seconds / len(sizes) >= 20


def test_a_job_gets_several_edits_of_a_tree_but_may_get_one_seed():
    assert batch_sizes(24, Execution(), Pace(1, 5), is_brief=True, are_edits=True) == [6] * 4
    assert batch_sizes(3, Execution(), Pace(1, 5), is_brief=True) == [1] * 3


def test_a_site_or_the_user_can_size_the_jobs():
    assert batch_sizes(100, Execution(site=Site(job_seconds=50)), Pace(1, 2)) == [25] * 4
    assert batch_sizes(7, Execution(batch=3), None) == [3, 3, 1]
