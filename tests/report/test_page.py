"""The report, in a real browser."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from hiergen.models.model import Model
from hiergen.report import verdict
from hiergen.report.page import write_page
from hiergen.run.folder import RunFolder
from hiergen.run.pool.jobs import Job
from hiergen.run.pool.stage import Stage
from hiergen.run.results import write_report
from hiergen.search.audit import Findings, tally
from hiergen.tree.hierarchy import Hierarchy


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Open a run's report, and fail if it raises an error or asks for any other file."""
    page, problems, requests = browser.new_page(offline=True), [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_report(run):
        page.goto((run / "report.html").as_uri())
        return page

    yield open_report
    page.close()
    assert (problems, len(requests)) == ([], 1)


def shown(page, tree):
    return page.locator(f"#{tree} tbody tr:visible td:first-child").all_inner_texts()


def test_a_phones_first_screen_says_how_good_the_model_is_and_what_to_change(visit, files):
    page, summary = visit(files.run), json.loads((files.run / "summary.json").read_text())
    page.set_viewport_size({"width": 375, "height": 667})
    assert f"right {summary['test']['accuracy']['model']:.0%} of the time" in page.inner_text("h1")
    assert page.inner_text("#verdict") == verdict.verdict(summary)
    assert "make 1 change" in page.inner_text("#advice")
    assert page.inner_text("#top-changes").startswith("Move “locked” from “billing” to “account”")
    assert page.evaluate("document.querySelector('header').getBoundingClientRect().bottom") < 667
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_both_trees_show_the_change(visit, files):
    page = visit(files.run)
    assert page.locator("#trees mark:visible").all_inner_texts() == ["moves to account", "moved from billing"]
    assert page.locator("#given tbody tr").first.inner_text().split()[-1] == "240"


def test_names_stay_text(visit, files):
    page = visit(files.run)
    assert "<script>x</script>" in shown(page, "given")
    assert files.run.name in page.inner_text("header")
    assert page.locator("script").count() == 1


def test_the_tree_folds_and_is_searched(visit, files):
    page = visit(files.run)
    page.click("#given >> text=Close all")
    assert shown(page, "given") == ["all classes", "billing", "shipping", "account"]
    page.click("#given button:text('account')")
    assert shown(page, "given")[4:] == ["NA", "password", 'say "hi"']
    page.fill("#given input", "CAF")
    assert shown(page, "given") == ["all classes", "shipping", "café"]


def test_a_tree_as_deep_as_its_1139_classes(visit, files, tmp_path, monkeypatch):
    monkeypatch.delattr(Model, "check_stored")  # the tree is not the classifier's
    run = shutil.copytree(files.run, tmp_path / "run")
    tree = Hierarchy.parse("(" * 1138 + "c0 " + " ".join(f"c{leaf})" for leaf in range(1, 1139)))
    names = (*tree.classes, *(f"group {node}" for node in tree.inner_nodes))
    replace(Model.load(run), tree=tree, names=names).save(run / "model.npz")
    write_page(run, "run", Findings(tally(tree, np.arange(9), np.arange(9))), RunFolder(run).records, [])
    page = visit(run)
    assert len(shown(page, "evolved")) < 50
    page.fill("#evolved input", "c0")
    assert shown(page, "evolved")[-1] == "c0"
    page.click("#evolved >> text=Open all")
    assert page.locator("#evolved tbody tr:not([hidden])").count() == 2 * 1139 - 1


def test_jobs_link_to_the_files_that_they_left(visit, files, tmp_path):
    run = shutil.copytree(files.run, tmp_path / "run")
    (run / "jobs/generation-0001").mkdir(parents=True)
    stage, job = Stage(run / "jobs/generation-0001"), Job(0, 1, memory_mb=500, submission=1, session=1)
    job.fault = "its result was damaged"
    stage.sizes, stage.jobs = [7], {job.name: job}
    stage.save()
    stage.file(job, "err").write_text("trouble")
    write_report(run)
    (link,) = (page := visit(run)).locator("#jobs a").all()
    assert "failed or were held: 1" in page.inner_text("header") and job.fault in page.inner_text("#jobs")
    assert (run / link.get_attribute("href")).read_text() == "trouble"


def test_the_report_can_be_written_again(hiergen, files):
    before = (path := files.run / "report.html").read_bytes()
    path.unlink()
    assert hiergen("report", files.run).strip() == str(path)
    assert path.read_bytes() == before
