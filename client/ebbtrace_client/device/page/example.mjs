// The example page: what each control does. The model and the storage are in example-worker.mjs.

import { startAsking } from "./example-asking.mjs";
import { startHelping, takeTicket } from "./example-helping.mjs";
import { followServer } from "./example-offline.mjs";
import { element, say, show, showProgress } from "./example-view.mjs";

const FOLDER = new URL(".", location).pathname;
const EVERY_MINUTE = 60 * 1000;
const OUTCOMES = {
  "too few answers": "There are too few answers to tune on, so nothing has changed.",
  "no gain":
    "Values of your own would not forecast your answers clearly better, so the shared values stay.",
  tuned: "New values of your own forecast your answers clearly better, so they are now in use.",
  kept: "No better values were found, so your earlier ones are kept.",
  dropped: "Your answers no longer bear out your earlier values, so they are dropped.",
};

const now = () => Date.now() / 1000;
const otherTabs = new BroadcastChannel(`ebbtrace:${FOLDER}`);
let model, asking, helping, seen, refused;
let [unfinished, isOutdated] = [0, false];

function startWorker(onStatus) {
  const [worker, waiting] = [new Worker("example-worker.mjs", { type: "module" }), new Map()];
  let [calls, failure] = [0, null];
  worker.onmessage = ({ data: { id, result, problem, progress, status } }) => {
    if (status) return onStatus(status);
    if (progress) return showProgress(progress);
    const [resolve, reject] = waiting.get(id);
    waiting.delete(id);
    return problem ? reject(new Error(problem)) : resolve(result);
  };
  worker.onerror = () => {
    failure = new Error(
      "One of this page's files is missing or damaged. Copy the whole bundle to the server.",
    );
    for (const [, reject] of waiting.values()) reject(failure);
  };
  const call = (action, ...given) =>
    new Promise((resolve, reject) => {
      if (failure) throw failure;
      waiting.set(++calls, [resolve, reject]);
      worker.postMessage({ id: calls, action, given });
    });
  return { call, stop: () => worker.terminate() };
}

async function refresh() {
  const days = element("days").valueAsNumber;
  try {
    seen = await model.call("look", now(), now() + days * 86400);
    show(seen, days, await asking.follow(seen.answered));
    document.querySelector("main").hidden = false;
    say("unreadable");
  } catch (error) {
    seen = null;
    document.querySelector("main").hidden = true;
    say("unreadable", error.message);
  }
  await helping?.follow();
}

// A refusal stays on the page until the learner dismisses it, or it is no longer true.
async function change(work, refusal) {
  unfinished++;
  say("done");
  try {
    await work();
    otherTabs.postMessage(null);
  } catch (error) {
    refused = refusal;
    element("refusal").hidden = false;
    say("problem", `${refusal} ${error.message}`);
    // This puts away a phone's keyboard, which could cover the message.
    element("refusal").focus({ preventScroll: true });
  }
  await refresh();
  if (!--unfinished && isOutdated && !refused) location.reload();
}

function withdraw(refusal) {
  if (refused === refusal) [refused, element("refusal").hidden] = [null, true];
}

// A key that is held down is one press.
function onPress(id, action) {
  element(id).onclick = () => action();
  element(id).onkeydown = (event) =>
    event.repeat && event.key === "Enter" && event.preventDefault();
}

async function tune() {
  const tuner = startWorker();
  // Values that were tuned on one set of answers must not land on another.
  const controls = ["tune", "restore", "forget"].map(element);
  for (const control of controls) control.disabled = true;
  say("personal", "Tuning. You can go on answering.");
  try {
    await tuner.call("load");
    const { outcome, personal, count } = await tuner.call("tune");
    if (outcome === "tuned" || outcome === "dropped")
      await model.call("usePersonal", personal, count);
    say("personal", OUTCOMES[outcome]);
  } catch (error) {
    say("personal");
    throw error;
  } finally {
    tuner.stop();
    for (const control of controls) control.disabled = false;
  }
}

async function saveCopy() {
  const href = URL.createObjectURL(
    new Blob([await model.call("copy")], { type: "application/octet-stream" }),
  );
  Object.assign(document.createElement("a"), { href, download: "my-answers.state" }).click();
  setTimeout(() => URL.revokeObjectURL(href), EVERY_MINUTE);
}

async function restoreCopy() {
  const [file] = element("file").files;
  const data = await file?.arrayBuffer();
  element("file").value = "";
  const isWanted = () => confirm("Replace the answers in this browser with this copy?");
  if (!file || (seen?.count !== 0 && !isWanted())) return;
  await model.call("restore", data);
  restart("The copy is restored.");
}

function restart(message) {
  say("personal");
  asking.restart();
  say("done", message);
}

// The page of version 0.1.0 kept its state in localStorage.
async function takeOverOldState() {
  const key = `ebbtrace-state:${FOLDER}`;
  const text = await Promise.resolve()
    .then(() => localStorage.getItem(key))
    .catch(() => null);
  if (text !== null && (await model.call("takeOver", new TextEncoder().encode(text))))
    localStorage.removeItem(key);
  return key;
}

function connect(oldKey) {
  asking = startAsking({ call: model.call, change, withdraw, now });
  onPress("right", () => asking.answer(1));
  for (const id of ["wrong", "unsure"]) onPress(id, () => asking.answer(0));
  for (const id of ["check", "next", "undo"]) onPress(id, asking[id]);
  element("typed").oninput = asking.type;
  element("typed").onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    if (!event.repeat) asking.check();
  };
  element("concept").onchange = asking.pick;
  onPress("tune", () => change(tune, "Tuning has changed nothing."));
  onPress("save", () => change(saveCopy, "No copy was saved."));
  onPress("restore", () => element("file").click());
  element("file").onchange = () => change(restoreCopy, "Nothing was restored.");
  onPress("forget", () => {
    if (!confirm("Delete every answer that this browser holds?")) return;
    const forget = async () => {
      await model.call("forget");
      restart("Your answers are deleted.");
      try {
        localStorage.removeItem(oldKey);
      } catch {
        // Where localStorage is blocked, it holds nothing.
      }
    };
    change(forget, "Nothing was deleted.");
  });
  onPress("dismiss", () => withdraw(refused));
  element("days").oninput = otherTabs.onmessage = refresh;
  // A stop in another tab must not wait for the model.
  otherTabs.addEventListener("message", () => helping?.follow());
  // Chances fade while a tab stands open, and timers stop while a device sleeps.
  setInterval(() => document.hidden || refresh(), EVERY_MINUTE);
  document.addEventListener("visibilitychange", refresh);
  addEventListener("focus", refresh);
  addEventListener("beforeunload", (event) => unfinished && event.preventDefault());
}

async function start() {
  if (!isSecureContext) throw new Error("This page must be served over HTTPS, or from localhost.");
  const renew = () => (unfinished || refused ? (isOutdated = true) : location.reload());
  // The page may reload before it starts. If storage is blocked, starting says so.
  await takeTicket().catch(() => {});
  addEventListener("hashchange", () => change(takeTicket, "Your ticket was not saved."));
  const started = await followServer(renew);
  model = startWorker();
  const { concepts, gateway } = await model.call("load");
  for (const name of concepts) element("concept").add(new Option(name, name));
  const adopt = () => model.call("adopt").finally(refresh);
  if (gateway) helping = startHelping({ gateway, startWorker, change, adopt });
  connect(await takeOverOldState());
  await refresh();
  element("data").hidden = false;
  started();
}

element("unstarted").hidden = true;
element("loading").hidden = false;
start()
  .catch((error) => say("unreadable", error.message))
  .finally(() => (element("loading").hidden = true));
