// Follow one learner's mastery in a browser, with onnxruntime-web.
//
//   const bundle = await Bundle.load(ort, "bundle/");
//   const learner = await Learner.open(bundle, localStorage.getItem("ada"));
//   const chance = await learner.predict("q17", ["fractions"], { time: now });
//   await learner.record("q17", ["fractions"], 1, { time: now });
//   await learner.mastery({ time: now });
//   await learner.tune();
//   localStorage.setItem("ada", await learner.save());
//
// The model's equations are in the bundle's graphs. This file mirrors ebbtrace_device.py.

const VERSIONS = { bundle: 2, state: 2 };
const [STUDY, STUDY_IN_GRAPHS] = ["study", -1];
const [HOUR, DAY, PAPER_GRID] = [3600, 86400, 0.25];
const LAST_TIME = 1e11; // The year 5138 in seconds, but 1973 in milliseconds.
const MOST_INTENSITY = 1e30;
const CACHED_ACTIVITIES = 1024;
const OFF = -20; // As the log of a multiplier, this stops all forgetting.
const NO_ANSWER = { item: null, concepts: [], correct: 0, time: null, intensity: 0 };

/** A mistake in what was given. The message names the cause and the fix. */
export class InputError extends Error {
  name = "InputError";
}

/** An exported model, checked and loaded. Learners can share one. */
export class Bundle {
  #ort;
  #sessions = new Map();

  /** Load a bundle from a folder's address, or a function from a file's name to its bytes. */
  static async load(ort, source) {
    const remedy = "Copy the whole folder that `ebbtrace export` wrote.";
    const read = async (name) => {
      try {
        return await (typeof source === "function" ? source(name) : download(source, name));
      } catch (cause) {
        throw new InputError(`${name} cannot be read (${cause.message}). ${remedy}`, { cause });
      }
    };
    const bundle = new Bundle();
    bundle.#ort = ort;
    const text = new TextDecoder().decode(await read("manifest.json"));
    bundle.manifest = await unseal("bundle", text, "manifest.json", remedy);
    if (bundle.manifest.version === 1) bundle.manifest.state = stateOfFormat1(bundle.manifest);
    bundle.conceptNamed = matcher(bundle.manifest.concepts, nameKey);
    bundle.itemNamed = matcher(Object.keys(bundle.manifest.items), itemKey);
    for (const [name, expected] of Object.entries(bundle.manifest.graphs)) {
      const content = new Uint8Array(await read(`${name}.onnx`));
      if ((await checksum(content)) !== expected) {
        throw new InputError(`${name}.onnx is damaged, or is from another bundle. ${remedy}`);
      }
      bundle.#sessions.set(name, await ort.InferenceSession.create(content));
    }
    return bundle;
  }

  run(graph, values) {
    const session = this.#sessions.get(graph);
    const feeds = session.inputNames.map((name) => {
      const { type, data, dims } = values[name];
      return [name, new this.#ort.Tensor(type, data, dims)];
    });
    return session.run(Object.fromEntries(feeds));
  }
}

/** One learner's answers, mastery and personal parameters. Times are Unix seconds. */
export class Learner {
  #bundle;
  #manifest;
  #personal;
  #state;
  #clock;
  #places;
  #spare;
  #starts;
  #unfaded = null;
  #unseenItem = {};
  #answers = [];
  #gaps = [];
  #items = new Map();
  #activities = new Map();
  #queue = Promise.resolve();

  /** Start a learner, or restore one from the `state` that `save` wrote in either language. */
  static async open(bundle, state = null) {
    const remedy = "Restore a copy, or start a learner without it.";
    const saved = state === null ? null : await unseal("state", state, "The saved state", remedy);
    const learner = new Learner();
    await learner.#begin(bundle, saved?.personal ?? {});
    // Replaying by name is what carries a state over to a newer bundle.
    for (const [item, concepts, correct, time, intensity] of saved?.answers ?? []) {
      await learner.record(item, concepts, correct, { time, intensity });
    }
    return learner;
  }

  async #begin(bundle, personal) {
    const { clock, concepts, state, tuning } = bundle.manifest;
    this.#bundle = bundle;
    this.#manifest = bundle.manifest;
    this.#personal = Object.keys(tuning.widths).map((name) => personal[name] ?? 0);
    this.#clock = { kind: clock, latest: null, logHours: 0, reading: 0 };
    // One spare place follows a concept that was never practised, for unknown ones to copy.
    this.#places = new Map(concepts.map((name, place) => [name, place]));
    this.#spare = concepts.length;
    this.#starts = Object.fromEntries(state.filter((f) => !f.zeros).map((f) => [f.name, f.start]));
    this.#state = await this.#start(this.#personal);
    for (const { name, per, zeros: width } of state.filter((field) => field.zeros)) {
      const rows = per === "concept" ? [this.#spare + 1] : [];
      (per === "item" ? this.#unseenItem : this.#state)[name] = zeros(1, ...rows, width);
    }
  }

  get length() {
    return this.#answers.length;
  }

  /** Log multipliers on `forgetting` and `learning`, and an offset to logit `start`. */
  get personal() {
    const names = Object.keys(this.#manifest.tuning.widths);
    return Object.fromEntries(names.map((name, index) => [name, this.#personal[index]]));
  }

  /** Forecast the chance of a right answer, without changing the learner. */
  async predict(item, concepts, options = {}) {
    const asked = checked(item, concepts, 0, options);
    return this.#inTurn(async () => {
      const answer = this.#respelt(asked);
      const { given } = await this.#inputs(answer, this.#placesWith(answer.concepts));
      return (await this.#bundle.run("forecast", given)).chance.data[0];
    });
  }

  /** Take in an answer, scored from 0 to 1, or "study" for practice without an answer. */
  async record(item, concepts, correct, options = {}) {
    const written = checked(item, concepts, correct, options);
    if (written.correct === STUDY && !this.#manifest.takes_study) {
      throw new InputError("This bundle is too old to take study. Export the model again.");
    }
    return this.#inTurn(async () => {
      const answer = this.#respelt(written);
      const places = this.#placesWith(answer.concepts);
      const { given, clock } = await this.#inputs(answer, places);
      const after = await this.#bundle.run("update", given);
      this.#state = carried(after, this.#state);
      if (answer.item !== null) {
        this.#items.set(answer.item, [carried(after, this.#unseenItem), clock.reading]);
      }
      if (places !== this.#places) this.#dropCaches();
      this.#places = places;
      this.#answers.push(answer);
      this.#gaps.push(clock.reading - this.#clock.reading);
      this.#clock = clock;
    });
  }

  /** A Map of each concept's chance at a lesson a week after `time`, or after the last answer. */
  async mastery(options = {}) {
    const moment = { ...NO_ANSWER, time: checkedTime(options) };
    return this.#inTurn(async () => {
      const { given } = await this.#inputs(moment, this.#places);
      const { mastery_days: ahead = 0, shown_without_forgetting: holds } = this.#manifest;
      given.days = floats([daysTo(this.#clock, moment.time) + ahead]);
      if (holds) Object.assign(given, await this.#withoutForgetting());
      const { rested } = await this.#bundle.run("rest", given);
      return new Map([...this.#places].map(([name, place]) => [name, rested.data[place]]));
    });
  }

  /** Fit the personal parameters, if that helps on this learner's own latest answers. */
  tune() {
    return this.#inTurn(async () => {
      const [settings, count] = [this.#manifest.tuning, this.length];
      const shared = this.#personal.map(() => 0);
      let [personal, outcome, gain] = [shared, "too few answers", null];
      const scored = this.#answers.flatMap(({ correct }, turn) => (correct === STUDY ? [] : turn));
      if (scored.length >= settings.least_answers) {
        const earlier = scored.at(-Math.ceil(scored.length * settings.held_out));
        const identity = shared.map((_, i) => shared.map((_, j) => Number(i === j)));
        const [trial, curvature] = await this.#fit(earlier, shared, identity);
        const before = await this.#runThrough(shared, earlier);
        gain = before.loss - (await this.#runThrough(trial, earlier)).loss;
        outcome = gain > settings.least_gain ? "tuned" : "no gain";
        if (outcome === "tuned") [personal] = await this.#fit(count, trial, curvature);
      }
      this.#state = { ...this.#state, ...(await this.#runThrough(personal)).state };
      this.#personal = personal;
      this.#dropCaches();
      return { outcome, gain, personal: this.personal };
    });
  }

  /** The ODE's summed log loss on the first `answers`, and its gradient in `personal`. */
  lossAndGradient(personal, answers = Infinity) {
    return this.#inTurn(() => this.#adjoint(personal, Math.min(answers, this.length)));
  }

  /** Give the learner's state as text, which holds every answer. */
  save() {
    return this.#inTurn(() => {
      const answers = this.#answers.map((a) => [a.item, a.concepts, a.correct, a.time, a.intensity]);
      return seal("state", { personal: this.personal, answers });
    });
  }

  // Calls take effect in the order in which they were made, awaited or not.
  #inTurn(work) {
    const result = this.#queue.then(work);
    this.#queue = result.catch(() => {});
    return result;
  }

  // Only the state at each of √N checkpoints is kept. Each segment is then run again, last first,
  // and the adjoint passes back through it.
  async #adjoint(personal, count) {
    const parts = segments(count);
    const checkpoints = [await this.#start(personal)];
    for (const segment of parts.slice(0, -1)) {
      const state = checkpoints.at(-1);
      checkpoints.push(carried(await this.#sweep(segment, personal, state), state));
    }
    let [loss, gradient] = [0, personal.map(() => 0)];
    const unmoved = byName(this.#starts, (name) => zeros(...checkpoints[0][name].dims));
    let adjoint = unmoved;
    for (const segment of parts.reverse()) {
      const state = checkpoints.pop();
      const values = await this.#sweep(segment, personal, state);
      for (const name in state) values[name] = values[`each_${name}`];
      for (const name in state) values[`d_next_${name}`] = adjoint[name];
      Object.assign(values, await this.#bundle.run("sweep_reverse", values));
      adjoint = byName(state, (name) => values[`d_${name}`] ?? unmoved[name]);
      const atStart = checkpoints.length ? unmoved : adjoint;
      for (const name in state) values[`d_${this.#starts[name]}`] = atStart[name];
      gradient = plus(gradient, (await this.#bundle.run("tables_reverse", values)).d_personal.data);
      loss += sum(values.loss.data);
    }
    return { loss, gradient };
  }

  #dropCaches() {
    this.#activities.clear();
    this.#unfaded = null;
  }

  // Give the state that the ODE would be in if nothing lasting ever faded.
  async #withoutForgetting() {
    const personal = Object.values({ ...this.personal, forgetting: OFF });
    let [state, done] = this.#unfaded ?? [await this.#start(personal), 0];
    for (const segment of segments(this.length, done)) {
      state = carried(await this.#sweep(segment, personal, state), state);
    }
    this.#unfaded = [state, this.length];
    return state;
  }

  // Spell names as the model does, and a concept that it lacks as this learner first did.
  #respelt(answer) {
    const own = matcher([...this.#places.keys()].slice(this.#spare), nameKey);
    const concepts = answer.concepts.map((name) => own(this.#bundle.conceptNamed(name)));
    const item = answer.item && this.#bundle.itemNamed(answer.item);
    return { ...answer, item, concepts: [...new Set(concepts)].sort() };
  }

  #placesWith(concepts) {
    const unknown = concepts.filter((name) => !this.#places.has(name));
    if (!unknown.length) return this.#places;
    const first = this.#places.size + 1;
    return new Map([...this.#places, ...unknown.map((name, n) => [name, first + n])]);
  }

  // Gather all that the graphs need for one answer, and the clock at that answer.
  async #inputs(answer, places) {
    const state = { ...this.#state };
    const activity = JSON.stringify([answer.concepts, answer.intensity]);
    const rows =
      this.#activities.get(activity) ?? (await this.#tables([answer], this.#personal, places));
    if (places !== this.#places) {
      for (const { name } of this.#manifest.state.filter((field) => field.per === "concept")) {
        state[name] = withCopies(state[name], this.#spare, places.size + 1);
      }
    } else {
      if (this.#activities.size >= CACHED_ACTIVITIES) this.#activities.clear();
      this.#activities.set(activity, rows);
    }
    const clock = clockAt(this.#clock, answer.time);
    const [ofItem, lastSeen] = this.#items.get(answer.item) ?? [this.#unseenItem, clock.reading];
    const own = this.#columns([answer], [clock.reading - this.#clock.reading]);
    const item = { ...ofItem, item_gap: floats([clock.reading - lastSeen]) };
    return { given: { ...rows, ...state, ...own, ...item }, clock };
  }

  #columns(answers, gaps) {
    const { items, typical_item: typical } = this.#manifest;
    const values = answers.map(({ item }) =>
      item !== null && Object.hasOwn(items, item) ? items[item] : typical,
    );
    return {
      item: { ...floats(values.flat()), dims: [answers.length, typical.length] },
      gap: floats(gaps),
      correct: floats(answers.map(({ correct }) => (correct === STUDY ? STUDY_IN_GRAPHS : correct))),
    };
  }

  async #tables(answers, personal, places) {
    const names = [...new Set(answers.flatMap((answer) => answer.concepts))];
    const indicator = zeros(answers.length, Math.max(names.length, 1));
    answers.forEach(({ concepts }, row) => {
      for (const name of concepts) indicator.data[row * names.length + names.indexOf(name)] = 1;
    });
    const given = {
      personal: floats(personal),
      kinds: integers(Array.from({ length: places.size + 1 }, (_, n) => Math.min(n, this.#spare))),
      concepts: integers(names.length ? names.map((name) => places.get(name)) : [this.#spare]),
      indicator,
      intensity: floats(answers.map((answer) => answer.intensity)),
    };
    return { ...given, ...(await this.#bundle.run("tables", given)) };
  }

  async #start(personal) {
    const rows = await this.#tables([NO_ANSWER], personal, this.#places);
    return byName(this.#starts, (name) => rows[this.#starts[name]] ?? zeros(1));
  }

  // Run a segment forward from `state`. Gives what went in as well as what came out.
  async #sweep(segment, personal, state) {
    const answers = this.#answers.slice(...segment);
    const given = {
      ...(await this.#tables(answers, personal, this.#places)),
      ...state,
      ...this.#columns(answers, this.#gaps.slice(...segment)),
    };
    return { ...given, ...(await this.#bundle.run("sweep", given)) };
  }

  // Give the summed loss from answer `first` on, and the ODE's state after the last.
  async #runThrough(personal, first = 0) {
    let [loss, state] = [0, await this.#start(personal)];
    for (const segment of segments(this.length)) {
      const values = await this.#sweep(segment, personal, state);
      state = carried(values, state);
      loss += sum(values.loss.data.subarray(Math.max(first - segment[0], 0)));
    }
    return { loss, state };
  }

  // Find the most probable values given the first `answers`, searching in units of the prior.
  async #fit(answers, personal, curvature) {
    const settings = this.#manifest.tuning;
    const widths = Object.values(settings.widths);
    const widened = (vector) => vector.map((value, index) => value * widths[index]);
    const objective = async (point) => {
      const { loss, gradient } = await this.#adjoint(widened(point), answers);
      return [loss + dot(point, point) / 2, plus(widened(gradient), point)];
    };
    const from = personal.map((value, index) => value / widths[index]);
    const [point, inverseHessian] = await minimise(objective, from, curvature, settings);
    return [widened(point), inverseHessian];
  }
}

function stateOfFormat1({ bound, counters }) {
  const kinds = bound ? ["learner", "concept", "item"] : [];
  return [
    { name: "mastery", per: "concept", start: "start" },
    ...["ability", "answers"].map((name) => ({ name, per: "learner", start: null })),
    ...kinds.map((per) => ({ name: `${per}_counters`, per, zeros: counters })),
  ];
}

// Minimise by BFGS in a trust region, with one gradient a step.
async function minimise(objective, point, inverseHessian, settings) {
  let [value, gradient] = await objective(point);
  let radius = 1;
  for (let turn = 0; turn < settings.most_steps; turn++) {
    const direction = inverseHessian.map((row) => -dot(row, gradient));
    if (!(-dot(gradient, direction) > settings.tolerance)) break;
    const step = direction.map((x) => x * Math.min(1, radius / Math.hypot(...direction)));
    const [newValue, newGradient] = await objective(plus(point, step));
    const change = newGradient.map((x, index) => x - gradient[index]);
    const bend = dot(step, change);
    if (bend > 0) {
      const bent = inverseHessian.map((row) => dot(row, change));
      const stretch = 1 + dot(change, bent) / bend;
      inverseHessian = inverseHessian.map((row, i) =>
        row.map((x, j) => x + (step[i] * (stretch * step[j] - bent[j]) - bent[i] * step[j]) / bend),
      );
    }
    if (newValue < value) [point, value, gradient] = [plus(point, step), newValue, newGradient];
    else radius = Math.hypot(...step) / 2;
  }
  return [point, inverseHessian];
}

// Turns Unix seconds into the model's own time.
function clockAt(clock, time) {
  if (time === null || clock.kind === "answers") return clock;
  if (clock.latest === null) return { ...clock, latest: time };
  // A clock that has gone back gives no rest until it has caught up.
  const [seconds, latest] = [Math.max(time - clock.latest, 0), Math.max(time, clock.latest)];
  if (clock.kind === "days") return { ...clock, latest, reading: clock.reading + seconds / DAY };
  const logHours = clock.logHours + Math.log1p(seconds / HOUR);
  const onGrid = Math.round(logHours / PAPER_GRID) * PAPER_GRID;
  return { ...clock, latest, logHours, reading: Math.max(onGrid, clock.reading + PAPER_GRID) };
}

function daysTo({ latest }, time) {
  return time === null || latest === null ? 0 : Math.max(time - latest, 0) / DAY;
}

function segments(count, start = 0) {
  // Below 64 answers a segment, the calls would cost more than the memory is worth.
  const length = Math.max(Math.floor(Math.sqrt(count)), 64);
  const bounds = (_, n) => [start + n * length, Math.min(start + (n + 1) * length, count)];
  return Array.from({ length: Math.ceil((count - start) / length) }, bounds);
}

const sum = (values) => values.reduce((total, value) => total + value, 0);
const dot = (left, right) => sum(left.map((value, index) => value * right[index]));
const plus = (left, right) => left.map((value, index) => value + right[index]);
const byName = (like, value) => Object.fromEntries(Object.keys(like).map((n) => [n, value(n)]));
const carried = (values, state) => byName(state, (name) => values[`next_${name}`]);

function floats(values) {
  return { type: "float32", data: Float32Array.from(values), dims: [values.length] };
}

function integers(values) {
  return { type: "int64", data: BigInt64Array.from(values, BigInt), dims: [values.length] };
}

function zeros(...dims) {
  return { type: "float32", data: new Float32Array(dims.reduce((a, b) => a * b)), dims };
}

// A [1, K, ...] tensor grown to `places` concepts, the new ones being copies of `source`.
function withCopies({ data, dims: [, known, ...rest] }, source, places) {
  const [grown, width] = [zeros(1, places, ...rest), data.length / known];
  grown.data.set(data);
  for (let place = known; place < places; place++) {
    grown.data.copyWithin(place * width, source * width, (source + 1) * width);
  }
  return grown;
}

function itemKey(name) {
  return name.normalize("NFC").trim().replace(/\s+/g, " ").replace(/^([0-9]+)\.0$/, "$1");
}

// Reduce a concept's name to what its spellings share, as ebbtrace does for a log.
function nameKey(written) {
  const name = itemKey(written);
  const titled = name.toLowerCase().replace(/(?<!\p{Cased})\p{Cased}/gu, (first) => first.toUpperCase());
  const isTyped = /[ @]/.test(name) || [name.toLowerCase(), name.toUpperCase(), titled].includes(name);
  if (!isTyped || !/\p{L}{3}/u.test(name)) return name;
  const narrow = name.replace(/[！-～]+/g, (wide) => wide.normalize("NFKC"));
  const straight = narrow.replace(/[‘’]/g, "'").replace(/[“”]/g, '"').replace(/[–—]/g, "-");
  // Going through upper case makes ß and ss alike.
  return straight.toUpperCase().toLowerCase().replace(/\.$/, "");
}

// Give a function that spells a name as it is `listed`, if it resembles just one that is.
function matcher(listed, key) {
  const [exact, alike] = [new Set(listed), new Map()];
  return (name) => {
    if (exact.has(name)) return name;
    if (!alike.size) for (const each of listed) alike.set(key(each), alike.has(key(each)) ? null : each);
    return alike.get(key(name)) ?? name;
  };
}

function checked(item, concepts, correct, options) {
  const [time, { intensity = 1 }] = [checkedTime(options), options];
  const isName = (name) => typeof name === "string" && name !== "";
  if (item != null && !isName(item)) refuse("item is", item, "its name as text, or null");
  if (!Array.isArray(concepts) || !concepts.length || ![...concepts].every(isName)) {
    refuse("concepts are", concepts, 'a list of names: ["fractions"]');
  }
  if (typeof correct === "boolean") correct = Number(correct);
  if (typeof correct === "string" && correct.toLowerCase() === STUDY) correct = STUDY;
  else if (!within(correct, 0, 1)) refuse("score is", correct, 'a number from 0 to 1, or "study"');
  if (!within(intensity, 0, MOST_INTENSITY)) refuse("intensity is", intensity, "a number, 0 or more");
  return { item: item ?? null, concepts: [...new Set(concepts)].sort(), correct, time, intensity };
}

function checkedTime(options) {
  if (options?.constructor !== Object) refuse("options are", options, "an object: { time: now }");
  const { time = null } = options;
  if (time !== null && !within(time, -LAST_TIME, LAST_TIME)) {
    refuse("time is", time, "Unix seconds: Date.now() / 1000");
  }
  return time;
}

function within(value, least, most) {
  return typeof value === "number" && value >= least && value <= most;
}

function refuse(what, value, wanted) {
  const shown = typeof value === "number" ? value : JSON.stringify(value);
  throw new InputError(`The ${what} ${shown}. Give ${wanted}.`);
}

async function download(folder, name) {
  // A cached file may be from the bundle before this one.
  const response = await fetch(`${String(folder).replace(/\/$/, "")}/${name}`, { cache: "no-cache" });
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response.arrayBuffer();
}

async function checksum(bytes) {
  if (!globalThis.crypto?.subtle) {
    throw new InputError("Checksums need a secure page. Serve it over HTTPS or from localhost.");
  }
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

async function wrapped(body) {
  return `{"sha256":"${await checksum(new TextEncoder().encode(body))}","content":${body}}`;
}

// Write JSON that carries its format, its version and the checksum of its own bytes.
function seal(kind, content) {
  return wrapped(JSON.stringify({ format: `ebbtrace-${kind}`, version: VERSIONS[kind], ...content }));
}

async function unseal(kind, text, name, remedy) {
  const [sealed, key] = [String(text).trim(), '"content":'];
  const body = sealed.slice(sealed.indexOf(key) + key.length, -1);
  const content = sealed === (await wrapped(body)) ? JSON.parse(body) : {};
  if (content.format !== `ebbtrace-${kind}`) {
    throw new InputError(`${name} is damaged, or is not from an ebbtrace ${kind}. ${remedy}`);
  }
  if (content.version > VERSIONS[kind]) {
    throw new InputError(
      `${name} has format version ${content.version}, and this runtime reads up to ` +
        `${VERSIONS[kind]}. Use the runtime from the newest bundle.`,
    );
  }
  return content;
}
