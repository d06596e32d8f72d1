// The page's side of service-worker.js: asking it to check the server, and saying what it found.

import { say, showProgress } from "./example-view.mjs";

const [WORKER, SPARE] = ["service-worker.js", "service-worker-spare.js"];
const [EVERY_HOUR, PATIENCE, CHECK_PATIENCE] = [3600 * 1000, 10000, 90000];
const NAMES_SHOWN = 3;

/**
 * Keep the page on the server's latest whole set of files, and resolve when it may start.
 * `renew` reloads the page. Call the result once the page has started, and so is known to work.
 */
export async function followServer(renew) {
  const running = await runningSet();
  let [last, found, isStarted] = [Promise.resolve(), {}, false];

  async function check(onProgress) {
    // Without a stored set, the worker in charge may be an earlier one that cannot be asked.
    if (!running) await updateWorker();
    const report = await ask(onProgress).catch(() => ({ problem: "storage" }));
    if (running) await updateWorker();
    const isReplaced = running ? report.id && report.id !== running : report.isNew;
    if (isReplaced) renew();
    else tell((found = report), running, isStarted);
    return isReplaced;
  }
  const checkInTurn = (onProgress) => (last = last.then(() => check(onProgress)));
  const checkIfShown = () => document.hidden || checkInTurn();
  document.addEventListener("visibilitychange", checkIfShown);
  addEventListener("online", checkIfShown);
  setInterval(checkIfShown, EVERY_HOUR);

  if (running) {
    // A bundle of an earlier format has no checksums, but brings a service worker of its own.
    navigator.serviceWorker.oncontrollerchange = async () => (await runningSet()) || renew();
    checkInTurn();
  } else if (await checkInTurn(showProgress)) {
    await new Promise(() => {}); // The page is reloading from the set that it has just stored.
  }
  return () => tell(found, running, (isStarted = true));
}

async function runningSet() {
  if (!navigator.serviceWorker?.controller) return null;
  const response = await fetch("checksums.json").catch(() => null);
  return response?.headers.get("X-Stored-Set");
}

// If this fails or hangs, the worker in charge stays, and the check says what is wrong.
function updateWorker() {
  return new Promise((resolve) => {
    installWorker().then(resolve, resolve);
    setTimeout(resolve, PATIENCE);
  });
}

async function installWorker() {
  // This replaces the HTTP cache's copy, which "304 Not Modified" could keep in use for ever.
  const signal = AbortSignal.timeout(PATIENCE);
  const script = await (await fetch(WORKER, { cache: "reload", signal })).text();
  // An empty script is the one part of the whole that a browser would install.
  const registration = await navigator.serviceWorker.register(script ? WORKER : SPARE);
  if (!registration.installing) await registration.update();
  const worker = registration.installing ?? registration.waiting ?? registration.active;
  while (!["activated", "redundant"].includes(worker.state))
    await new Promise((resolve) => (worker.onstatechange = resolve));
}

async function ask(onProgress) {
  const { active } = await navigator.serviceWorker.getRegistration();
  const { port1: port, port2 } = new MessageChannel();
  return new Promise((resolve, reject) => {
    let silence = setTimeout(reject, PATIENCE);
    port.onmessage = async ({ data: { progress, trial, report } }) => {
      clearTimeout(silence);
      if (report) return resolve(report);
      silence = setTimeout(reject, CHECK_PATIENCE);
      if (progress) onProgress?.(progress);
      if (trial) port.postMessage(await passes(trial));
    };
    active.postMessage(null, [port2]);
  });
}

function passes(trial) {
  const worker = new Worker("example-trial.mjs", { type: "module" });
  return new Promise((resolve) => {
    worker.onmessage = worker.onerror = ({ data }) => resolve(data === true);
    worker.postMessage(trial);
  }).finally(() => worker.terminate());
}

function tell({ id, problem, faulty = [], mayBeEdited }, running, isStarted) {
  const more = faulty.length > NAMES_SHOWN ? ` and ${faulty.length - NAMES_SHOWN} more` : "";
  const names = faulty.slice(0, NAMES_SHOWN).join(", ") + more;
  const cause = {
    network: "The server cannot be reached.",
    storage: running && "This browser could not store the server's bundle.",
    files: `The server's bundle is incomplete${mayBeEdited ? " or edited" : ""}: ${names}.`,
    runtime: `The server's onnxruntime does not start: ${names}.`,
  }[problem];
  const trouble = [
    cause,
    cause && running && "The stored copy is in use.",
    mayBeEdited && "After an edit, run update_checksums.py in the bundle.",
  ].filter(Boolean);
  const offline = id || running ? "now works offline" : "is not stored, so it needs the network";
  const notes = isStarted ? [`This page ${offline}.`] : [];
  // Being offline is no fault, so it does not take room above the question.
  if (problem === "network") notes.push(...trouble.splice(0));
  say("offline", notes.join(" "));
  say("stored", trouble.join(" "));
}
