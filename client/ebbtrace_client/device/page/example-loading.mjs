// Loading the model and onnxruntime. service-worker.js sees that they are from one whole set.

import { Bundle, InputError } from "./ebbtrace_device.mjs";

const [ORT, WASM] = ["ort.wasm.bundle.min.mjs", "ort-wasm-simd-threaded.wasm"];
const SETUP = `This page needs two files of onnxruntime-web, whole and of one version.
In a folder of your choice, run

  npm install onnxruntime-web

and copy ${ORT} and ${WASM} from
node_modules/onnxruntime-web/dist to the folder of this page.`;
const LIBRARIES = ["prio3.js", "hpke.js"];
const LIBRARIES_SETUP = `This page needs ${LIBRARIES.join(" and ")}. In a folder of your choice, run

  npm install @divviup/prio3@0.8.0 hpke@1.1.7 esbuild@0.28.2
  npx esbuild prio3=@divviup/prio3 hpke=hpke --bundle --format=esm --outdir=.

and copy the two files to the folder of this page.`;

/** Give the libraries that make a report, or null if the page's server cannot be reached. */
export async function loadLibraries() {
  try {
    const [prio3, hpke] = await Promise.all(LIBRARIES.map((name) => import(`./${name}`)));
    if (prio3.Prio3SumVec && hpke.CipherSuite) return { prio3, hpke };
  } catch {
    if (!(await fetch(LIBRARIES[0], { method: "HEAD", cache: "no-store" }).catch(() => null)))
      return null;
  }
  throw new Error(LIBRARIES_SETUP);
}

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
