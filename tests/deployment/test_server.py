"""The real command, on a loopback port of its own."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest


@pytest.fixture(scope="module")
def ask(work):
    words = [sys.executable, "-m", "hiergen", "serve", work.run, "--port", "0", "--max-request", "0.1"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = next(filter(None, (re.search(r"http://127\.0\.0\.1:(\d+)", line) for line in server.stderr)))[1]

            def request(path, body=None):
                connection = HTTPConnection("127.0.0.1", int(port), timeout=120)
                body = json.dumps(body) if isinstance(body, list | dict) else body
                connection.request("GET" if body is None else "POST", path, body, {"Content-Type": "application/json"})
                response = connection.getresponse()
                return response.status, json.load(response)

            yield request
        finally:
            server.terminate()


def test_many_clients_get_the_commands_answers(ask, command, work, tmp_path):
    work.test[:96].to_csv(tmp_path / "rows.csv", index=False)
    command("predict", work.run, "rows.csv", "--precision", 0.9, "--top", 2, "--out", "answers.jsonl")
    expected = list(map(json.loads, (tmp_path / "answers.jsonl").read_text().splitlines()))
    with ThreadPoolExecutor(32) as clients:
        found = clients.map(lambda text: ask("/predict?precision=0.9&top=2", [{"text": text}]), work.test.text[:96])
    assert list(found) == [(200, {"predictions": [answer]}) for answer in expected]
    texts = {"records": work.test.text[:96].tolist()}
    assert ask("/predict", texts)[1]["predictions"] == [{"label": answer["label"]} for answer in expected]


def test_it_describes_itself(ask):
    assert ask("/health") == (200, {"status": "ok", "classes": 8})
    assert "/predict" in ask("/openapi.json")[1]["paths"]


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/predict", "{oops", 422, "must be JSON"),
        ("/predict", {"records": []}, 422, "1 to 10,000"),
        ("/predict", ["text", {"text": "mixed"}], 422, "objects, texts or vectors"),
        ("/predict", [{"subject": "a"}], 422, "'text'"),
        ("/predict", [{}], 422, "X"),
        ("/predict", [[1, 2], [3]], 422, "must be"),
        ("/predict", '["\\ud800"]', 422, "UTF"),
        ("/predict?precision=95", ["a"], 422, "precision"),
        ("/predict", ["a" * 110_000], 413, "larger than 100,000"),
        ("/predict", [b" " * 11_000] * 10, 413, "larger than 100,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_gets_its_cause(ask, path, body, status, cause):
    is_chunked = isinstance(body, list) and isinstance(body[0], bytes)
    found, answer = ask(path, iter(body) if is_chunked else body)
    assert found == status
    assert cause in answer["detail"]
