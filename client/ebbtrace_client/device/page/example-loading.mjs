// Loading the model and onnxruntime, and keeping a copy of every file for use offline.

import { Bundle, InputError } from "./ebbtrace_device.mjs";
import { FOLDER } from "./example-store.mjs";

const [ORT, WASM] = ["ort.wasm.bundle.min.mjs", "ort-wasm-simd-threaded.wasm"];
const SETUP = `This page needs two files of onnxruntime-web. In a folder of your choice, run

  npm install onnxruntime-web

and copy ${ORT} and ${WASM} from
node_modules/onnxruntime-web/dist to the folder of this page.`;
const PAGE = [
  ...["./", "index.html", "app.webmanifest", "icon.svg", "example.css", "ebbtrace_device.mjs"],
  ...["asking", "hand", "marking"].map((part) => `example-${part}.mjs`),
  ...["", "-loading", "-offline", "-store", "-view", "-worker"].map((part) => `example${part}.mjs`),
];
const CACHE = `ebbtrace:${FOLDER}`;

/** Load the bundle. If the server's is damaged or half copied, take the one kept for offline. */
export async function loadBundle(report) {
  const ort = await loadRuntime(report).catch((cause) => {
    throw new Error(SETUP, { cause });
  });
  try {
    return { bundle: await Bundle.load(ort, "."), isKept: false };
  } catch (error) {
    if (!(error instanceof InputError)) throw new Error(SETUP, { cause: error });
    const kept = async (name) => (await caches.match(name, { cacheName: CACHE })).arrayBuffer();
    const bundle = await Bundle.load(ort, kept).catch(() => Promise.reject(error));
    return { bundle, isKept: true };
  }
}

/** Keep every file. The browser stores all of them or none, so the copy is never a mixture. */
export async function keepOffline(bundle) {
  const graphs = Object.keys(bundle.manifest.graphs).map((name) => `${name}.onnx`);
  const names = [...PAGE, ORT, WASM, "manifest.json", ...graphs];
  // The service worker would answer from the old copy if a file were missing.
  const fresh = { cache: "no-cache", headers: { "X-Fresh": "1" } };
  await (await caches.open(CACHE)).addAll(names.map((name) => new Request(name, fresh)));
}

async function loadRuntime(report) {
  const [ort, response] = await Promise.all([import(`./${ORT}`), fetch(WASM)]);
  if (!response.ok) throw new Error(`status ${response.status}`);
  let arrived = 0;
  const counter = new TransformStream({
    transform(chunk, onwards) {
      report({
        arrived: (arrived += chunk.length),
        size: Number(response.headers.get("Content-Length")),
      });
      onwards.enqueue(chunk);
    },
  });
  ort.env.wasm.numThreads = 1;
  ort.env.wasm.wasmBinary = await new Response(response.body.pipeThrough(counter)).arrayBuffer();
  return ort;
}
