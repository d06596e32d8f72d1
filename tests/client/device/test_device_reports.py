"""Reports from libraries that are not ours, in real Chromium and Node, to our two aggregators."""

import json
import subprocess
from importlib.resources import files

import numpy as np
import pytest

from aggregators import CALL, SEALING_KEY, counted
from devices import NODE_MODULES
from ebbtrace.reports.signs import bits_for, signs_of

BROWSER = files("ebbtrace_client.device") / "browser"
SEED = bytes(range(100, 132))
REPORTING = """async ({ folder, names, call, seed, key, cases }) => {
    const addresses = [...names, `${folder}/signs.mjs`, `${folder}/report.mjs`];
    const [prio3, hpke, { signsOf }, { makeReport }] = await Promise.all(
        addresses.map((address) => import(address)));
    [call, seed, key] = [call, seed, key].map((bytes) => Uint8Array.from(bytes));
    const reports = [];
    for (const [vector, dither] of JSON.parse(cases)) {
        const signs = await signsOf(Float64Array.from(vector, Number), seed, dither);
        reports.push((await makeReport({ prio3, hpke }, call, signs, key)).join());
    }
    return reports;
}"""


def vectors():
    """They are short, long, zero and not finite, with odd and even powers of two."""
    rng = np.random.default_rng(0)
    yield from (rng.normal(size=size) * scale for size, scale in [(2, 0.3), (300, 1), (1024, 0.02)])
    yield from (np.array([0.0, entry]) for entry in (0, np.nan, -np.inf, 1e300))


def check_reports(make, folder, names):
    rng = np.random.default_rng(1)
    cases = [(vector, rng.normal(size=bits_for(len(vector)))) for vector in vectors()]
    as_text = [([*map(json.dumps, vector)], list(dither)) for vector, dither in cases]
    given = {"call": list(CALL), "seed": list(SEED), "key": list(SEALING_KEY)}
    reports = make(given | {"folder": folder, "names": names, "cases": json.dumps(as_text)})
    for report, (vector, dither) in zip(reports, cases, strict=True):
        found = counted([bytes(map(int, report.split(",")))], len(dither))
        assert found == list(signs_of(vector, SEED, dither))


def test_chromium_reports_the_signs_that_python_would(browser, site, libraries):
    site.folder.mkdir()
    ours = {name: (BROWSER / name).read_bytes() for name in ("signs.mjs", "report.mjs")}
    for name, content in (libraries | ours).items():
        (site.folder / name).write_bytes(content)
    with browser.new_page() as page:
        page.goto(site.origin)
        check_reports(lambda given: page.evaluate(REPORTING, given), "", ["/prio3.js", "/hpke.js"])


@pytest.mark.usefixtures("web_tools")
def test_node_reports_the_signs_that_python_would():
    def in_node(given):
        script = f"console.log(JSON.stringify(await ({REPORTING})({json.dumps(given)})))"
        words = ["node", "--input-type=module"]
        options = {"input": script, "text": True, "cwd": NODE_MODULES.parent, "timeout": 60}
        return json.loads(subprocess.check_output(words, **options))

    check_reports(in_node, BROWSER.as_uri(), ["@divviup/prio3", "hpke"])
