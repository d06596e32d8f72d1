"""`Bundle.load` in real Node."""

import json
import re
import shutil
import subprocess

import pytest

from devices import NODE_MODULES, NOW
from ebbtrace_client.device.runtime.ebbtrace_device import Learner

APP = """
import fs from "node:fs";
import { pathToFileURL } from "node:url";
import * as ort from "onnxruntime-web";
import * as forBrowsers from "./node_modules/onnxruntime-web/dist/ort.wasm.bundle.min.mjs";
import { Bundle, Learner } from "./a bundle %231/ebbtrace_device.mjs";

const [folder, address, time] = ["a bundle #1", process.argv[2], Number(process.argv[3])];
const forecast = async (bundle) => (await Learner.open(bundle)).predict("q1", ["c1"], { time });
const outcomes = {};
for (const call of JSON.parse(fs.readFileSync(0))) {
  const loading = eval(`Bundle.load(${call})`);
  outcomes[call] = await loading.then(forecast, (error) => `${error.name}: ${error.message}`);
}
console.log(JSON.stringify(outcomes));
"""
LOADS = [
    "ort, folder",
    "ort, `${process.cwd()}/${folder}/`",
    "ort, pathToFileURL(folder)",
    "ort, pathToFileURL(folder).href",
    "ort, address",
    "ort, (name) => fs.readFileSync(`${folder}/${name}`)",
]
REFUSALS = {
    "folder": "InputError: The first argument .* is not onnxruntime",
    "folder, ort": "InputError: The first argument",
    "import('onnxruntime-web'), folder": "InputError: The first argument",
    "ort": "InputError: The second argument",
    "ort, 'nowhere'": "InputError: .*nowhere.manifest.json.*Give the folder",
    "ort, `${folder}/manifest.json`": "InputError: .*not a directory.*Give the folder",
    "ort, `${address}/nowhere`": "InputError: .*/nowhere/manifest.json: status 404.*Give the",
    "ort, 'partial'": "InputError: update.onnx cannot be read.*Copy the whole folder",
    "ort, () => 'text'": "InputError: The function gave no bytes for manifest.json",
    "ort, () => Promise.reject('Locked')": r"InputError: .* cannot be read \(Locked\)\.$",
    "forBrowsers, folder": 'Error: onnxruntime did not start .*In Node, import "onnxruntime-web"',
}


def test_node_loads_a_folder_however_it_is_named_or_says_why_not(folder, site, tmp_path):
    for copy in (site.folder, tmp_path / "a bundle #1", tmp_path / "partial"):
        shutil.copytree(folder, copy)
    (tmp_path / "partial" / "update.onnx").unlink()
    (tmp_path / "node_modules").symlink_to(NODE_MODULES)
    (tmp_path / "app.mjs").write_text(APP)
    # Optimising all of onnxruntime takes longer than the test.
    command = ["node", "--liftoff-only", "app.mjs", site.origin, str(NOW)]
    calls = json.dumps([*LOADS, *REFUSALS])
    done = subprocess.run(
        command, cwd=tmp_path, input=calls, stdout=subprocess.PIPE, text=True, check=True
    )
    outcomes, wanted = json.loads(done.stdout), Learner(folder).predict("q1", ["c1"], NOW)
    assert [outcomes[call] for call in LOADS] == pytest.approx([wanted] * len(LOADS), abs=1e-5)
    for call, message in REFUSALS.items():
        assert re.match(message, outcomes[call], re.DOTALL), outcomes[call]
