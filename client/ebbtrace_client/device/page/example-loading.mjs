// Loading the model and onnxruntime. service-worker.js sees that they are from one whole set.

import { Bundle, InputError } from "./ebbtrace_device.mjs";

const [ORT, WASM] = ["ort.wasm.bundle.min.mjs", "ort-wasm-simd-threaded.wasm"];
const SETUP = `This page needs two files of onnxruntime-web, whole and of one version.
In a folder of your choice, run

  npm install onnxruntime-web

and copy ${ORT} and ${WASM} from
node_modules/onnxruntime-web/dist to the folder of this page.`;

export async function loadBundle(report) {
  try {
    return await Bundle.load(await loadRuntime(report), ".");
  } catch (cause) {
    throw cause instanceof InputError ? cause : new Error(SETUP, { cause });
  }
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
