// Putting the values of a federation's model in the place of a bundle's own.

import { fromBase64 } from "./encodings.mjs";
import { InputError, VERSIONS, checksum } from "./sealing.mjs";
import { integers } from "./tensors.mjs";

const EXPORT_AGAIN = "Export the federation's latest model, and ship that bundle.";

// Give the manifest and the graphs that an export of the model in `data` would have.
export async function adopted(manifest, graphs, data) {
  let changed;
  try {
    const model = JSON.parse(new TextDecoder().decode(data));
    checkOrigin(manifest, model);
    graphs = patched(manifest, graphs, model);
    changed = { ...labels(model), ...itemsIn(manifest, model) };
  } catch (cause) {
    if (cause instanceof InputError) throw cause;
    throw new InputError("This is not a model from a gateway, or it is damaged.", { cause });
  }
  changed.graphs = {};
  for (const [name, graph] of graphs) changed.graphs[name] = await checksum(graph);
  return [{ ...manifest, ...changed }, graphs];
}

const isSame = (left, right) => JSON.stringify(left) === JSON.stringify(right);

function checkOrigin(manifest, model) {
  if (model.format !== "ebbtrace-device-model") throw new TypeError();
  const { slots } = manifest;
  const names = [model, slots].map(({ weights }) => Object.keys(weights).sort());
  if (model.version !== VERSIONS.model || !isSame(...names)) {
    throw new InputError(`The model is from another version of ebbtrace. ${EXPORT_AGAIN}`);
  }
  if (model.federation !== (manifest.federation ?? model.federation)) {
    throw new InputError("The model is from another federation than the bundle's.");
  }
  if (model.curriculum !== manifest.curriculum) {
    throw new InputError(`The model is of another curriculum than the bundle's. ${EXPORT_AGAIN}`);
  }
  const isAlike = ["preset", "scheme", "bound"].every((name) => model[name] === manifest[name]);
  const hasGraphs = "forecast_new" in manifest.graphs || !model.has_readout;
  if (!(isAlike && hasGraphs && slots.clocks.includes(model.clock))) {
    throw new InputError(`The model needs other graphs than the bundle's. ${EXPORT_AGAIN}`);
  }
  if (model.run < (manifest.run ?? "")) {
    throw new InputError(`The model is older than the one in use, of run ${manifest.run}.`);
  }
}

function patched(manifest, graphs, model) {
  // In Node a graph may be a Buffer, whose `slice` makes no copy.
  const copies = new Map(Array.from(graphs, ([name, graph]) => [name, new Uint8Array(graph)]));
  const isPlace = (n) => Number.isInteger(n) && n >= 0 && n < manifest.concepts.length;
  for (const [name, slot] of Object.entries(manifest.slots.weights)) {
    let values = unpacked(name, model.weights[name], slot.shape);
    if (slot.is_index) {
      if (!values.every(isPlace)) {
        throw new InputError(`The model's ${name} name a concept that is not there.`);
      }
      values = integers(values).data;
    }
    for (const [graph, start] of Object.entries(slot.at)) {
      copies.get(graph)?.set(new Uint8Array(values.buffer), start);
    }
  }
  if (!model.has_readout) copies.delete("forecast_new");
  return copies;
}

function itemsIn({ slots, typical_item: { length: width } }, model) {
  const values = unpacked("items", model.items, [1 + slots.items.length, width]);
  const row = (n) => Array.from(values.subarray(n * width, (n + 1) * width));
  const items = Object.fromEntries(slots.items.map((name, n) => [name, row(n + 1)]));
  return { items, typical_item: row(0) };
}

function unpacked(name, packed, shape) {
  const content = fromBase64(packed.float32);
  if (!isSame(packed.shape, shape) || content.length !== shape.reduce((a, b) => a * b, 4)) {
    throw new InputError(`The model's ${name} have another shape than the bundle's.`);
  }
  const values = new Float32Array(content.buffer);
  if (!values.every(Number.isFinite)) {
    throw new InputError(`The model's ${name} are not all finite.`);
  }
  return values;
}

function labels({ federation, run, clock, privacy, verdict }) {
  const areTexts = [federation, run, privacy.kind].every((text) => typeof text === "string");
  const flags = [verdict.forgetting.supported, verdict.transfer.supported];
  if (!areTexts || flags.some((flag) => typeof flag !== "boolean")) throw new TypeError();
  return { federation, run, clock, privacy, verdict };
}
