// Serves the example page from one whole set of files, and takes another when the server has one.
// It replaces a set only if each file matches checksums.json, and any new onnxruntime starts.
//
// Files are stored under their SHA-256. A set is a small record, { id, files }, so a change of set
// is one write. Each page is pinned to the set that it opened with, and so are its workers.
// The checks are here and not in the page, so that a page that is broken can still be replaced.

const FOLDER = new URL(".", location).pathname;
const [FILES, RECORDS] = ["files", "records"].map((part) => `ebbtrace-${part}:${FOLDER}`);
const EARLIER_COPY = `ebbtrace:${FOLDER}`; // The page of bundle format 2 kept its files here.
const [LIST, PAGE] = ["checksums.json", "index.html"];
const RUNTIME = ["ort.wasm.bundle.min.mjs", "ort-wasm-simd-threaded.wasm"];
const [NETWORK, EARLIER] = [{}, { isEarlier: true }]; // Pins that are not sets.
const [PATIENCE, TRIAL_PATIENCE, TIME_TO_ASK] = [15000, 60000, 5000]; // Milliseconds.

const pins = new Map();
let onAsked = () => {};
let connection; // It aborts the requests of the check that is under way.

addEventListener("install", () => skipWaiting());
addEventListener("activate", (event) => event.waitUntil(clients.claim()));
addEventListener("fetch", (event) => {
  const { method, url } = event.request;
  // The page asks for this script to see what the server has.
  const isOwn = url.startsWith(location.origin + FOLDER) && !url.endsWith("/service-worker.js");
  if (method === "GET" && isOwn) event.respondWith(answer(event));
});
addEventListener("message", (event) => event.waitUntil(checkFor(event.source, event.ports[0])));

// Serving

async function answer(event) {
  const { request } = event;
  const url = new URL(request.url);
  const path = url.pathname === FOLDER ? addressOf(PAGE) : url.pathname;
  if (request.mode === "navigate") return navigate(event, path);
  const onTrial = url.searchParams.get("on-trial");
  if (onTrial) return (await storedFile(onTrial)) ?? Response.error();
  const set = (await pinOf(event.clientId)) ?? (await read("current")) ?? NETWORK;
  await pin(event.resultingClientId, set);
  return (await fileOf(set, path)) ?? fetch(request);
}

async function navigate(event, path) {
  const from = async (set) => {
    await pin(event.resultingClientId, set);
    return (await fileOf(set, path)) ?? fetch(event.request);
  };
  // Another page in this folder is somebody's own app.
  if (path !== addressOf(PAGE)) return from(NETWORK);
  const current = await read("current");
  if (!current) return from(NETWORK).catch(() => from(EARLIER));
  event.waitUntil(checkUnlessAsked());
  return from(current);
}

async function fileOf({ id, files, isEarlier }, path) {
  if (isEarlier) return caches.match(path, { cacheName: EARLIER_COPY, ignoreVary: true });
  const name = Object.keys(files ?? {}).find((name) => addressOf(name) === path);
  const file = name && (await storedFile(files[name].sha256));
  if (!file) return undefined;
  return new Response(file.body, { headers: [...file.headers, ["X-Stored-Set", id]] });
}

async function pinOf(client) {
  return pins.get(client) ?? (await read(`pin/${client}`));
}

async function pin(client, set) {
  if (!client) return;
  pins.set(client, set);
  // The record is for when this worker has been stopped. Full storage must not stop the page.
  await write(`pin/${client}`, { ...set, since: Date.now() }).catch(() => {});
}

// Checking the server

async function checkUnlessAsked() {
  const isAsked = await new Promise((resolve) => {
    const earlier = onAsked;
    onAsked = () => (earlier(), resolve(true));
    setTimeout(resolve, TIME_TO_ASK);
  });
  if (!isAsked) await check();
}

async function checkFor(page, port) {
  onAsked();
  onAsked = () => {};
  port.postMessage({});
  // A page that was loaded past this worker must reach it for the files on trial.
  if (!(await pinOf(page.id))) await pin(page.id, NETWORK);
  await clients.claim();
  port.postMessage({ report: await check(port) });
}

/** Give the `id` of the set to use, and whether it `isNew` or what `problem` there was. */
function check(port) {
  return navigator.locks.request(FILES, async () => {
    const before = await read("current");
    connection = new AbortController();
    const outcome = await takeServersSet(before, port).catch((error) => ({
      problem: error instanceof Unreachable ? "network" : "storage",
    }));
    connection.abort();
    await tidy().catch(() => {});
    const { id } = (await read("current")) ?? {};
    return { ...outcome, id, isNew: id !== before?.id };
  });
}

async function takeServersSet(before, port) {
  const seen = (await read("seen"))?.files ?? {};
  const list = await download(LIST);
  const listed = await storedFile(list?.sha256)
    .then((file) => file.json())
    .catch(() => null);
  const names = listed?.[PAGE] ? [...Object.keys(listed), ...RUNTIME] : Object.keys(seen);
  const found = await Promise.all(
    names.map((name) => look(name, [before?.files[name], seen[name]], listed, port)),
  );
  const files = Object.fromEntries(names.map((name, n) => [name, found[n]]).filter(([, f]) => f));
  await write("seen", { files });

  const isWhole = (name) =>
    files[name] && (RUNTIME.includes(name) || files[name].sha256 === listed[name]);
  const faulty = listed?.[PAGE] ? names.filter((name) => !isWhole(name)) : [LIST];
  if (faulty.length) {
    // Should the page come from the network after all, it must not come from the HTTP cache.
    await download("");
    return { problem: "files", faulty, mayBeEdited: faulty.some((name) => files[name]) };
  }
  // With no stored copy to lose, the page's own start is the trial.
  const needsTrial = before
    ? RUNTIME.some((name) => files[name].sha256 !== before.files[name].sha256)
    : await caches.has(EARLIER_COPY);
  if (needsTrial && !(port && (await passesTrial(files, port)))) {
    for (const name of RUNTIME) delete files[name];
    await write("seen", { files });
    return { problem: "runtime", faulty: RUNTIME };
  }
  const sums = [list, ...found].map(({ sha256 }) => sha256);
  await write("current", { id: await checksum(new Blob(sums)), files: { ...files, [LIST]: list } });
  await caches.delete(EARLIER_COPY);
  return {};
}

// A file is as it was only if its stamp is the same. A date that is merely no later, which is what
// a server's "304 Not Modified" means, would hide a file that was put back from an older bundle.
async function look(name, known, listed, port) {
  const { headers, ok } = await request(name, { method: "HEAD", cache: "no-store" });
  const parts = ["ETag", "Last-Modified", "Content-Length", "Content-Type"];
  const [tag, date, ...others] = parts.map((part) => headers.get(part));
  const stamp = ok && (tag || date) ? [tag, date, ...others].join() : null;
  const same = stamp && known.find((file) => file?.stamp === stamp);
  const isAsListed = RUNTIME.includes(name) || same?.sha256 === listed?.[name];
  if (same && isAsListed && (await storedFile(same.sha256))) return same;
  const file = await download(name, name === RUNTIME[1] ? port : undefined);
  return file && { ...file, stamp };
}

async function download(name, port) {
  const response = await request(name, { cache: "reload" });
  if (!response.ok) return undefined;
  const [size, chunks] = [Number(response.headers.get("Content-Length")), []];
  const reader = response.body.getReader();
  for (let arrived = 0, chunk; (chunk = (await patiently(reader.read())).value); ) {
    chunks.push(chunk);
    port?.postMessage({ progress: { arrived: (arrived += chunk.length), size } });
  }
  const content = new Blob(chunks);
  const sha256 = await checksum(content);
  await (await caches.open(FILES)).put(sha256, new Response(content, response));
  return { sha256 };
}

// A service worker cannot import a module, so the page that asked tries onnxruntime.
function passesTrial(files, port) {
  const trial = [...RUNTIME, "tables.onnx"].map((name) => `${name}?on-trial=${files[name].sha256}`);
  return new Promise((resolve) => {
    port.onmessage = ({ data }) => resolve(data);
    port.postMessage({ trial });
    setTimeout(resolve, TRIAL_PATIENCE);
  });
}

class Unreachable extends Error {}

function request(name, options) {
  return patiently(fetch(addressOf(name), { ...options, signal: connection.signal }));
}

// Files queue for the connection, so patience runs from when anything last arrived.
async function patiently(arrival) {
  const own = connection;
  const waitAfresh = () => {
    clearTimeout(own.timer);
    own.timer = setTimeout(() => own.abort(), PATIENCE);
  };
  waitAfresh();
  const value = await arrival.catch(() => Promise.reject(new Unreachable()));
  waitAfresh();
  return value;
}

// Storage

/** Delete the pins of closed pages, and then each file that nothing names. */
async function tidy() {
  const [records, files] = await Promise.all([RECORDS, FILES].map((name) => caches.open(name)));
  const open = new Set((await clients.matchAll({ type: "all" })).map(({ id }) => id));
  const needed = new Set();
  for (const key of await records.keys()) {
    const record = await (await records.match(key)).json();
    // A page that is still opening is not yet listed.
    const isClosed = Date.now() - record.since > TRIAL_PATIENCE && !open.has(lastPart(key));
    if (isClosed) await records.delete(key);
    else for (const { sha256 } of Object.values(record.files ?? {})) needed.add(sha256);
  }
  for (const key of await files.keys()) if (!needed.has(lastPart(key))) await files.delete(key);
}

function read(name) {
  const record = caches.match(name, { cacheName: RECORDS });
  return record.then((response) => response?.json()).catch(() => undefined);
}

async function write(name, record) {
  await (await caches.open(RECORDS)).put(name, new Response(JSON.stringify(record)));
}

function storedFile(sha256) {
  return caches.match(sha256, { cacheName: FILES, ignoreVary: true }).catch(() => undefined);
}

async function checksum(blob) {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await blob.arrayBuffer()));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function addressOf(name) {
  return new URL(`./${name.replace(/[%#?]/g, encodeURIComponent)}`, location).pathname;
}

function lastPart({ url }) {
  return url.slice(url.lastIndexOf("/") + 1);
}
