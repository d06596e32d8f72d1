// Putting the values of a federation's model in the place of a bundle's own.

import { fromBase64 } from "./encodings.mjs";
import { InputError, VERSIONS, checksum } from "./sealing.mjs";
import { byName, integers } from "./tensors.mjs";

const EXPORT_AGAIN =
  "The app needs an update: export it again, from `ebbtrace new --from` the latest shared model.";

// Give what an export of this course with the model in `data` would have, if that is new.
export async function adopted(manifest, graphs, data, run) {
  let changed, arrays;
  try {
    const model = JSON.parse(new TextDecoder().decode(data));
    if (model.format !== "ebbtrace-device-model") throw new TypeError();
    changed = labels(model);
    if (model.run === manifest.run) return null;
    checkOrigin(manifest, model);
    if (model.edition === manifest.edition) {
      arrays = arraysIn(model, ownShapes(manifest));
    } else {
      arrays = await revised(manifest, model, run);
      if (changed.verdict.transfer.supported && !arrays.course_teaching.data.some(Boolean)) {
        changed.verdict.transfer = manifest.revision.no_edge;
      }
    }
    graphs = patched(manifest, graphs, arrays);
    if (!model.has_readout) graphs.delete("forecast_new");
  } catch (cause) {
    if (cause instanceof InputError) throw cause;
    throw new InputError("This is not a model from a gateway, or it is damaged.", { cause });
  }
  changed.graphs = {};
  for (const [name, graph] of graphs) changed.graphs[name] = await checksum(graph);
  return [{ ...manifest, ...changed, ...itemsIn(manifest, arrays.items.data) }, graphs];
}

const isSame = (left, right) => JSON.stringify(left) === JSON.stringify(right);

function checkOrigin(manifest, model) {
  if (model.run < (manifest.run ?? "")) {
    throw new InputError(`The model is older than the one in use, of run ${manifest.run}.`);
  }
  const { slots } = manifest;
  const lacks = (name) => !(name in model.arrays);
  if (model.version !== VERSIONS.model || Object.keys(slots.weights).some(lacks)) {
    throw new InputError(`The model is from another version of ebbtrace. ${EXPORT_AGAIN}`);
  }
  if (model.federation !== (manifest.federation ?? model.federation)) {
    throw new InputError(`The model is from another federation than the bundle's. ${EXPORT_AGAIN}`);
  }
  const isAlike = ["preset", "scheme", "bound"].every((name) => model[name] === manifest[name]);
  const hasGraphs = "forecast_new" in manifest.graphs || !model.has_readout;
  if (!(isAlike && hasGraphs && slots.clocks.includes(model.clock))) {
    throw new InputError(`The model needs other graphs than the bundle's. ${EXPORT_AGAIN}`);
  }
}

function ownShapes({ slots, typical_item: typical }) {
  const shapes = byName(slots.weights, (name) => slots.weights[name].shape);
  return { ...shapes, items: [1 + slots.items.length, typical.length] };
}

// Take the values by name. The graph knows their places in one curriculum, and in no other.
async function revised({ revision }, model, run) {
  if (!revision || model.curriculum !== revision.curriculum || model.has_readout) {
    throw new InputError(`The model is of another curriculum than the bundle's. ${EXPORT_AGAIN}`);
  }
  const arrays = arraysIn(model, revision.shapes);
  for (const [name, own] of Object.entries(await run("revision", arrays))) {
    arrays[name.slice("own_".length)] = own;
  }
  return arrays;
}

function patched(manifest, graphs, arrays) {
  // In Node a graph may be a Buffer, whose `slice` makes no copy.
  const copies = new Map(Array.from(graphs, ([name, graph]) => [name, new Uint8Array(graph)]));
  const isPlace = (n) => Number.isInteger(n) && n >= 0 && n < manifest.concepts.length;
  for (const [name, slot] of Object.entries(manifest.slots.weights)) {
    let values = arrays[name].data;
    if (slot.is_index) {
      if (!values.every(isPlace)) {
        throw new InputError(`The model's ${name} name a concept that is not there.`);
      }
      values = integers(values).data;
    }
    const bytes = new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
    for (const [graph, start] of Object.entries(slot.at)) copies.get(graph)?.set(bytes, start);
  }
  return copies;
}

function itemsIn({ slots, typical_item: { length: width } }, values) {
  const row = (n) => Array.from(values.subarray(n * width, (n + 1) * width));
  const items = Object.fromEntries(slots.items.map((name, n) => [name, row(n + 1)]));
  return { items, typical_item: row(0) };
}

function arraysIn(model, shapes) {
  return byName(shapes, (name) => unpacked(name, model.arrays[name], shapes[name]));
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
  return { type: "float32", data: values, dims: shape };
}

function labels({ federation, run, clock, privacy, verdict }) {
  const areTexts = [federation, run, privacy.kind].every((text) => typeof text === "string");
  const flags = [verdict.forgetting.supported, verdict.transfer.supported];
  if (!areTexts || flags.some((flag) => typeof flag !== "boolean")) throw new TypeError();
  return { federation, run, clock, privacy, verdict };
}
