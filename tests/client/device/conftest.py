import contextlib
import shutil

import pytest
from playwright.sync_api import sync_playwright

import ebbtrace
from devices import NODE_MODULES, device_model, unavailable
from ebbtrace_client.device.runtime.bundle import Bundle
from ebbtrace_client.device.web_runtime import report_libraries
from ebbtrace_simulations.bench.device_tuning import bundle_of
from sites import Site

# They are installed together, since `npm install --no-save` removes any that it is not given.
NPM_PACKAGES = "onnxruntime-web @divviup/prio3 hpke esbuild axe-core typescript"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    ebbtrace.export(device_model("default"), folder)
    return folder


@pytest.fixture(scope="module")
def bundle(folder):
    return Bundle(folder)


@pytest.fixture(scope="session")
def fitted_model():
    cohort = ebbtrace.generate_cohort(learners=200, concepts=4, seed=3, kind="plain")
    return cohort, ebbtrace.fit(cohort.log, epochs=60)


@pytest.fixture(scope="module")
def with_unanswered(fitted_model):
    """That model with as many items again, which are listed but were never answered."""
    model = fitted_model[1]
    items = model.curriculum.items
    more = model.curriculum.including((), tuple(f"later {name}" for name in items))
    return model.laid_out_as(more)


@pytest.fixture(scope="module")
def fitted(fitted_model):
    return fitted_model[0], bundle_of(fitted_model[1])


@pytest.fixture(scope="session")
def web_tools():
    """What the tests of a site need, in whichever browser."""
    for package in NPM_PACKAGES.split():
        if not (NODE_MODULES / package).is_dir():
            unavailable(f"{package} is missing: run `npm install --no-save {NPM_PACKAGES}`.")
    if not shutil.which("node"):
        unavailable("There is no node on PATH.")


@pytest.fixture(scope="session")
def libraries(web_tools):
    """The files prio3.js and hpke.js, by name."""
    with contextlib.chdir(NODE_MODULES.parent):
        return report_libraries()


@pytest.fixture(scope="module")
def playwright(web_tools):
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def browser(playwright):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        unavailable("There is no chromium on PATH.")
    # Optimising onnxruntime's WebAssembly at each visit costs more than a short test gains.
    flags = ["--disable-quic", "--js-flags=--liftoff-only"]
    return playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def site(web_tools, tmp_path):
    site = Site(tmp_path / "site")
    yield site
    site.stop()
