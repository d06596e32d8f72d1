// The example page. Serve this folder with onnxruntime-web's files in it: SETUP says how.

import { Bundle, Learner } from "./ebbtrace_device.mjs";

const SETUP = `This page needs two files of onnxruntime-web. In a folder of your choice, run

  npm install onnxruntime-web

and copy ort.wasm.bundle.min.mjs and ort-wasm-simd-threaded.wasm from
node_modules/onnxruntime-web/dist to the folder of this page.`;
const STORED = `ebbtrace-state:${new URL(".", location).pathname}`;
const OUTCOMES = {
  "too few answers": "There are too few answers to tune on, so the shared values stay.",
  "no gain": "Tuning did not forecast your latest answers better, so the shared values stay.",
};

const element = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const now = () => Date.now() / 1000;

let bundle, learner, stored;

async function load() {
  const ort = await import("./ort.wasm.bundle.min.mjs").catch(() => {
    throw new Error(SETUP);
  });
  ort.env.wasm.numThreads = 1;
  bundle = await Bundle.load(ort, ".");
  for (const name of bundle.manifest.concepts) element("concept").add(new Option(name, name));
  if (bundle.manifest.clock === "answers") {
    element("days").disabled = true;
    element("fading").textContent = "This model does not use times, so nothing fades with rest.";
  }
  element("forget").hidden = false;
}

// Another tab may have saved since this one did.
async function restore() {
  const latest = localStorage.getItem(STORED);
  if (learner && latest === stored) return;
  [learner, stored] = [await Learner.open(bundle, latest), latest];
  showPersonal();
}

async function save() {
  const text = await learner.save();
  localStorage.setItem(STORED, text);
  stored = text;
}

function showPersonal(outcome) {
  const { forgetting, learning } = learner.personal;
  const times = (logarithm) => `${Math.exp(logarithm).toFixed(2)} times`;
  const tuned = `You learn at ${times(learning)} the usual speed, and forget at ${times(forgetting)}.`;
  element("personal").textContent =
    OUTCOMES[outcome] ?? (learning || forgetting ? tuned : "The model has its shared values.");
}

async function show() {
  const days = element("days").valueAsNumber;
  const chance = await learner.predict(null, [element("concept").value], { time: now() });
  const today = await learner.mastery({ time: now() });
  const later = await learner.mastery({ time: now() + days * 86400 });
  const bars = [...later].map(([name, mastery]) => {
    const bar = element("bar").content.cloneNode(true);
    bar.querySelector(".name").textContent = name;
    bar.querySelector(".now").style.width = `${100 * today.get(name)}%`;
    bar.querySelector(".later").style.width = `${100 * mastery}%`;
    bar.querySelector(".share").textContent = percent(mastery);
    return bar;
  });
  element("bars").replaceChildren(...bars);
  element("when").textContent = days ? `in ${days} ${days === 1 ? "day" : "days"}` : "today";
  element("chance").textContent = percent(chance);
  element("count").textContent = learner.length;
  document.querySelector("main").hidden = false;
}

// Run one action at a time, across tabs too, so that no answer overwrites another.
function act(action = () => {}) {
  return navigator.locks.request(STORED, async () => {
    await restore();
    await action();
    await show();
    element("problem").hidden = true;
  }).catch(complain);
}

function complain(error) {
  element("problem").textContent = error.message;
  element("problem").hidden = false;
}

function answer(correct) {
  const [concept, time] = [element("concept").value, now()];
  act(() => learner.record(null, [concept], correct, { time }).then(save));
}

element("right").onclick = () => answer(1);
element("wrong").onclick = () => answer(0);
element("concept").onchange = element("days").oninput = () => act();
element("tune").onclick = () =>
  act(async () => {
    const { outcome } = await learner.tune();
    await save();
    showPersonal(outcome);
  });
element("forget").onclick = () => {
  if (!confirm("Delete every answer that this browser holds?")) return;
  localStorage.removeItem(STORED);
  act();
};

load().then(() => act(), complain);
