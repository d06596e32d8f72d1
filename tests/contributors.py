"""A bundle's own `contribute` in Python, Node and Chromium, each behind the same few methods."""

import importlib
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec

import pytest

from devices import NODE_MODULES, device_forecasts

# `live` runs in the background on a clock that jumps to the end of each rest.
_IN_JAVASCRIPT = """async ([addresses, folder, answers]) => {
  const [ort, prio3, hpke, { Bundle, Learner }, { contribute, newest, $account, $stores }] =
    await Promise.all(addresses.map((address) => import(address)));
  ort.env.wasm.numThreads = 1;
  const bundle = await Bundle.load(ort, folder);
  const [{ manifest, exportedId }, helpers] = [bundle, []];
  const forecasts = (learner, some) => Promise.all(some.map((answer) => {
    const [item, concepts, correct, time, intensity] = answer;
    const chance = learner.predict(item, concepts, { time, intensity });
    learner.record(item, concepts, correct, { time, intensity });
    return chance;
  }));
  const own = await Learner.open(bundle);
  await forecasts(own, answers);
  let learner = own;
  const begin = (current, { draws, ...options }) => contribute(current,
    { libraries: { prio3, hpke }, ...options, ...(draws && { dither: () => draws }) });
  globalThis.actions = {
    ship(changes, id) {
      [bundle.manifest, bundle.exportedId] = [{ ...manifest, ...changes }, id ?? exportedId];
      if (!bundle.manifest.gateway) delete bundle.manifest.gateway;
      learner = own;
    },
    empty: async () => void (learner = await Learner.open(bundle)),
    lose: () => void (learner = null),
    start: async (options) => helpers.push(await begin(() => learner, options)) - 1,
    steps: (...numbers) => Promise.all(numbers.map((number) => helpers[number].step())),
    stop: (number) => (helpers[number].stop(), helpers[number].status),
    manifest: async (store) => (await newest(bundle, store)).manifest,
    async charge(store, callId, cost, text) {
      const account = await $account.Account.read($stores.storeNamed(store), 1);
      const report = new TextEncoder().encode(text);
      await account.add({ callId, period: 1, run: "run 1", cost, report });
    },
    async move(store, later, time) {
      learner = await Learner.fromBytes(await newest(bundle, store), await own.toBytes());
      const chances = await forecasts(learner, later);
      const days = [...(await learner.outlook({ time })).values()].map((s) => s.reviewInDays);
      return [chances, days, await learner.nextQuestion({ time })];
    },
    async live(options, count, seconds) {
      const [wakes, real] = [[], setTimeout];
      let [now, helper] = [0];
      const ended = new Promise((resolve) => {
        performance.now = () => 1000 * now;
        globalThis.setTimeout = (wake, wait) => [30e3, 300e3].includes(wait) ? real(wake, wait)
          : real(() => (wakes.push((now += wait / 1000)) < count ? wake() : resolve()));
      });
      const alive = setInterval(() => {}, 1e3);
      helper = await begin(() => (helper && (now += seconds), learner), options);
      await ended;
      helper.stop(), clearInterval(alive), delete performance.now, (globalThis.setTimeout = real);
      return wakes;
    },
  };
}"""
_ACT = """async ([name, given]) => {
  try { return { result: (await actions[name](...given)) ?? null }; }
  catch (error) { return { error: `${error.name}: ${error.message}` }; }
}"""
_NODE = """for await (const line of (await import("readline")).createInterface(process.stdin)) {
  const [source, given] = JSON.parse(line);
  console.log(JSON.stringify((await eval(source)(given)) ?? null));
}"""
_DAMAGE = """(store) => new Promise((resolve) => {
  indexedDB.open(`ebbtrace-contribute:${store}`).onsuccess = ({ target: { result } }) => {
    const change = result.transaction("records", "readwrite");
    change.objectStore("records").openCursor().onsuccess = ({ target: { result: at } }) =>
      at && (at.update(at.value.slice(0, -9)), at.continue());
    change.oncomplete = () => resolve(result.close());
  };
})"""
_OURS = "ebbtrace_device.mjs", "ebbtrace_contribute.mjs"


class RefusalError(Exception):
    pass


def damage_folder(store):
    for path in store.iterdir():
        path.write_bytes(path.read_bytes()[:-9])


class InJavaScript:
    def __getattr__(self, name):
        def act(*given):
            done = self.evaluate(_ACT, json.loads(json.dumps([name, given], default=str)))
            if "error" in done:
                raise RefusalError(done["error"])
            return done["result"]

        return act


class InNode(InJavaScript):
    damage = staticmethod(damage_folder)

    def __init__(self, folder, answers):
        # Optimising all of onnxruntime takes longer than the tests.
        words = ["node", "--liftoff-only", "--input-type=module", "--eval", _NODE]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(words, cwd=NODE_MODULES.parent, **pipes)
        ours = [(folder / name).as_uri() for name in _OURS]
        addresses = ["onnxruntime-web", "@divviup/prio3", "hpke", *ours]
        self.evaluate(_IN_JAVASCRIPT, [addresses, str(folder), answers])

    def evaluate(self, source, given):
        print(json.dumps([source, given]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


class InChromium(InJavaScript):
    def __init__(self, page, answers):
        self.evaluate = page.evaluate
        names = "ort.wasm.bundle.min.mjs", "prio3.js", "hpke.js", *_OURS
        given = [[f"./{name}" for name in names], ".", json.loads(json.dumps(answers))]
        self.evaluate(_IN_JAVASCRIPT, given)

    def damage(self, store):
        self.evaluate(_DAMAGE, str(store))


class InPython:
    damage = staticmethod(damage_folder)

    def __init__(self, folder, answers):
        """It imports the bundle's two files as a package's, as an app may."""
        sys.modules["app"] = module_from_spec(ModuleSpec("app", None, is_package=True))
        sys.modules["app"].__path__ = [str(folder)]
        self._device = importlib.import_module("app.ebbtrace_device")
        self._module = importlib.import_module("app.ebbtrace_contribute")
        self._bundle, self._helpers = self._device.Bundle(folder), []
        self._manifest, self._id = self._bundle.manifest, self._bundle.exported_id
        self._own = self._learner = self._device.Learner(self._bundle)
        for answer in answers:
            self._own.record(*answer)

    def ship(self, changes, exported_id):
        self._bundle.manifest = {k: v for k, v in (self._manifest | changes).items() if v}
        self._bundle.exported_id, self._learner = exported_id or self._id, self._own

    def empty(self):
        self._learner = self._device.Learner(self._bundle)

    def lose(self):
        self._learner = None

    def start(self, options, current=None):
        options = dict(options)
        if draws := options.pop("draws", None):
            options["dither"] = lambda bits, call: draws
        try:
            helper = self._module.contribute(current or (lambda: self._learner), **options)
        except self._device.InputError as error:
            raise RefusalError(f"InputError: {error}") from error
        self._helpers.append(helper)
        return len(self._helpers) - 1

    def steps(self, *numbers):
        with ThreadPoolExecutor() as pool:
            return list(pool.map(lambda number: self._helpers[number].step(), numbers))

    def stop(self, number):
        self._helpers[number].stop()
        return self._helpers[number].status

    def manifest(self, store):
        return json.loads(json.dumps(self._module.newest(self._bundle, store).manifest))

    def charge(self, store, call_id, cost, text):
        charge = self._module.Charge(call_id, 1, "run 1", cost, text.encode())
        self._module.Account(store, 1).add(charge)

    def move(self, store, later, time):
        bundle = self._module.newest(self._bundle, store)
        self._learner = self._device.Learner.from_bytes(bundle, self._own.to_bytes())
        return advice(self._learner, later, time)

    def live(self, options, count, seconds):
        wakes, now, ended = [], [0.0], threading.Event()

        def rest_until(switch, moment):
            now[0] = max(now[0], moment)
            wakes.append(now[0])
            if len(wakes) == count:
                ended.set()
                raise self._module.Stopped

        def current():
            now[0] += seconds * (threading.current_thread() is not threading.main_thread())
            return self._learner

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(self._module, "monotonic", lambda: now[0])
            patch.setattr(self._module.Switch, "rest_until", rest_until)
            self.start(options, current)
            assert ended.wait(60)
        return wakes


def advice(learner, later, time):
    chances = device_forecasts(learner, later).tolist()
    days = [standing["review_in_days"] for standing in learner.outlook(time).values()]
    return [chances, days, list(learner.next_question(time))]
