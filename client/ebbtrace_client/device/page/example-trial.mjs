// A worker that says whether the two files of onnxruntime-web start together and open a graph.
// The developer copies them in, so the bundle has no checksum for them.

onmessage = async ({ data: [script, wasm, graph] }) => {
  const bytes = async (address) => new Uint8Array(await (await fetch(address)).arrayBuffer());
  try {
    const ort = await import(`./${script}`);
    Object.assign(ort.env.wasm, { numThreads: 1, wasmBinary: await bytes(wasm) });
    await ort.InferenceSession.create(await bytes(graph));
    postMessage(true);
  } catch {
    postMessage(false);
  }
};
