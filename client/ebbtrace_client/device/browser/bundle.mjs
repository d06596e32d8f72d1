// An exported model: its manifest and its graphs.

import { adopted } from "./adopting.mjs";
import { itemKey, matcher, nameKey } from "./naming.mjs";
import { InputError, VERSIONS, checksum, unseal } from "./sealing.mjs";
import { readerOf } from "./sources.mjs";
import { stacked } from "./tensors.mjs";

/** An exported model, checked and loaded. Learners can share one. */
export class Bundle {
  #ort;
  #wording;
  #graphs = new Map();
  #sessions = new Map();

  /** Load from a folder's address, its path in Node, or a function from a file's name to bytes. */
  static async load(ort, source) {
    if (!(ort?.InferenceSession && ort.Tensor)) {
      throw new InputError(
        "The first argument of Bundle.load(ort, folder) is not onnxruntime. " +
          'Give it the module, as `import * as ort from "onnxruntime-web"` does.',
      );
    }
    const remedy = "Copy the whole folder that `ebbtrace export` wrote.";
    const read = readerOf(source, remedy);
    const bundle = new Bundle();
    bundle.#ort = ort;
    const text = new TextDecoder().decode(await read("manifest.json"));
    bundle.manifest = await unseal("bundle", text, "manifest.json", remedy);
    if (bundle.manifest.version < VERSIONS.bundle) {
      throw new InputError(
        "manifest.json is from an earlier ebbtrace. Use the runtime that came in that bundle, or " +
          "export the model again. Learners' states carry over.",
      );
    }
    bundle.id = bundle.exportedId = await checksum(new TextEncoder().encode(text.trim()));
    bundle.places = new Map(bundle.manifest.concepts.map((name, place) => [name, place]));
    bundle.conceptNamed = matcher(bundle.manifest.concepts, nameKey);
    bundle.itemNamed = matcher(Object.keys(bundle.manifest.items), itemKey);
    const { questions, concepts, wording } = bundle.manifest.course;
    [bundle.questions, bundle.prerequisites] = [new Map(questions), new Map(concepts)];
    bundle.#wording = new Map(wording);
    const graphs = Object.entries(bundle.manifest.graphs).map(async ([name, expected]) => {
      const content = await read(`${name}.onnx`);
      if ((await checksum(content)) !== expected) {
        throw new InputError(`${name}.onnx is damaged, or is from another bundle. ${remedy}`);
      }
      bundle.#graphs.set(name, content);
    });
    await Promise.all(graphs);
    // This makes onnxruntime load itself now, and not at some later call that may be offline.
    await bundle.#session("tables").catch((cause) => {
      const advice = globalThis.location
        ? "Serve its .wasm file beside its script, from the same version."
        : 'In Node, import "onnxruntime-web" or "onnxruntime-node", and not a file for browsers.';
      throw new Error(`onnxruntime did not start (${cause.message}). ${advice}`, { cause });
    });
    return bundle;
  }

  /** Give a bundle of this course with a gateway's model. This checks no signature. */
  async withModel(data) {
    const changed = await adopted(this.manifest, this.#graphs, data, this.run.bind(this));
    if (!changed) return this;
    const bundle = Object.assign(new Bundle(), this);
    [bundle.#ort, bundle.#wording] = [this.#ort, this.#wording];
    [bundle.manifest, bundle.#graphs] = changed;
    bundle.id = await checksum(new TextEncoder().encode(this.exportedId + (await checksum(data))));
    return bundle;
  }

  /** Whether the model's data support `forgetting` and `transfer`, with the reasons. */
  get verdict() {
    return this.manifest.verdict;
  }

  /** Give a question's `text` and its right `answers`, if the curriculum has them. */
  wording(item) {
    return this.#wording.get(item && this.itemNamed(item)) ?? null;
  }

  // Say whether nobody has answered `item`, in a bundle with a graph for such questions.
  isNew(item) {
    const isNew = this.itemValues([item]).data[this.manifest.is_new_at] > 0;
    return isNew && this.#graphs.has("forecast_new");
  }

  itemValues(names) {
    const { items, typical_item: typical } = this.manifest;
    return stacked(
      names.map((name) => (name !== null && Object.hasOwn(items, name) ? items[name] : typical)),
    );
  }

  async run(graph, values) {
    const session = await this.#session(graph);
    const feeds = session.inputNames.map((name) => {
      const { type, data, dims } = values[name];
      return [name, new this.#ort.Tensor(type, data, dims)];
    });
    return session.run(Object.fromEntries(feeds));
  }

  #session(graph) {
    if (!this.#sessions.has(graph)) {
      this.#sessions.set(graph, this.#ort.InferenceSession.create(this.#graphs.get(graph)));
    }
    return this.#sessions.get(graph);
  }
}
