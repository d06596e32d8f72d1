// A learner's answers, and the ODE's runs through them, forward and back.

import { STUDY } from "./arguments.mjs";
import {
  byName,
  carried,
  firstPlaces,
  floats,
  integers,
  plus,
  sum,
  withCopies,
  zeros,
} from "./tensors.mjs";

export const NO_ANSWER = { item: null, concepts: [], correct: 0, time: null, intensity: 0 };
const STUDY_IN_GRAPHS = -1;

export class AnswerHistory {
  answers = [];
  gaps = [];
  doubted = []; // The answers whose times are not believed.
  counted = null; // Whether each answer counts in a loss. Without these, all do but study.
  corrections = null; // The network's output for each answer. Without them, a loss is the ODE's.
  #kinds; // The model's concept at each place up to the spare one.
  #starts;
  #byConcept;

  constructor(bundle) {
    this.bundle = bundle;
    // One spare place follows a concept that was never practised, for unknown ones to copy.
    [this.places, this.spare] = [bundle.places, bundle.places.size];
    this.#kinds = [...Array(this.spare + 1).keys()];
    const fields = bundle.manifest.state.filter((field) => !field.zeros);
    this.#starts = Object.fromEntries(fields.map(({ name, start }) => [name, start]));
    this.#byConcept = bundle.manifest.state.filter(({ per }) => per === "concept");
  }

  // Copy the history of the first `answers`, which had so many `concepts`.
  until(answers, concepts) {
    const earlier = new AnswerHistory(this.bundle);
    earlier.answers = this.answers.slice(0, answers);
    earlier.gaps = this.gaps.slice(0, answers);
    earlier.places = earlier.placesWith([...this.places.keys()].slice(this.spare, concepts));
    return earlier;
  }

  // Copy the history with only the concepts that it practises. No other moves a forecast.
  narrowed() {
    const { answers, gaps, places, spare } = this;
    const names = [...new Set(answers.flatMap(({ concepts }) => concepts))];
    const narrow = Object.assign(new AnswerHistory(this.bundle), { answers, gaps });
    [narrow.places, narrow.spare] = [new Map(names.map((name, n) => [name, n])), names.length];
    narrow.#kinds = [...names.map((name) => places.get(name)), spare].map((n) => this.#kindAt(n));
    return narrow;
  }

  placesWith(concepts) {
    const unknown = [...new Set(concepts)].filter((name) => !this.places.has(name));
    if (!unknown.length) return this.places;
    const first = this.places.size + 1;
    return new Map([...this.places, ...unknown.map((name, n) => [name, first + n])]);
  }

  // Give `state` a copy of the spare place for each concept that it lacks.
  grown(state, places) {
    const short = this.#byConcept.filter(({ name }) => state[name]?.dims[1] <= places.size);
    const grow = ({ name }) => [name, withCopies(state[name], this.spare, places.size + 1)];
    return short.length ? { ...state, ...Object.fromEntries(short.map(grow)) } : state;
  }

  // Take from `state` the places of concepts that come after this history.
  shrunk(state) {
    const long = this.#byConcept.filter(({ name }) => state[name]?.dims[1] > this.places.size);
    const shrink = ({ name }) => [name, firstPlaces(state[name], this.places.size + 1)];
    return { ...state, ...Object.fromEntries(long.map(shrink)) };
  }

  // Give the inputs from which a graph builds this learner's parameters.
  learner(personal, places) {
    const kinds = Array.from({ length: places.size + 1 }, (_, n) => this.#kindAt(n));
    return { personal: floats(personal), kinds: integers(kinds) };
  }

  activities(sets, places) {
    const columns = new Map([...new Set(sets.flat())].map((name, column) => [name, column]));
    const indicator = zeros(sets.length, Math.max(columns.size, 1));
    sets.forEach((names, row) => {
      for (const name of names) indicator.data[row * columns.size + columns.get(name)] = 1;
    });
    const concepts = [...columns.keys()].map((name) => places.get(name));
    return { concepts: integers(columns.size ? concepts : [this.spare]), indicator };
  }

  async tables(answers, personal, places) {
    const given = {
      ...this.learner(personal, places),
      ...this.activities(
        answers.map((answer) => answer.concepts),
        places,
      ),
      intensity: floats(answers.map((answer) => answer.intensity)),
    };
    return { ...given, ...(await this.bundle.run("tables", given)) };
  }

  async start(personal) {
    const rows = await this.tables([NO_ANSWER], personal, this.places);
    return byName(this.#starts, (name) => rows[this.#starts[name]]);
  }

  // Run the ODE from answer `first` to `end`, and give each one's loss and the last state.
  async runThrough(personal, state = null, first = 0, end = this.answers.length) {
    const losses = [];
    state ??= await this.start(personal);
    for (const segment of segments(end, first)) {
      const values = await this.#sweep(segment, personal, state);
      state = carried(values, state);
      losses.push(...values.loss.data);
    }
    return { losses, state };
  }

  // Only the state at each of √N checkpoints is kept. Each segment is then run again, last first,
  // and the adjoint passes back through it.
  async lossAndGradient(personal, count) {
    const parts = segments(count);
    const checkpoints = [await this.start(personal)];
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
      Object.assign(values, await this.bundle.run("sweep_reverse", values));
      adjoint = byName(state, (name) => values[`d_${name}`] ?? unmoved[name]);
      const atStart = checkpoints.length ? unmoved : adjoint;
      for (const name in state) values[`d_${this.#starts[name]}`] = atStart[name];
      gradient = plus(gradient, (await this.bundle.run("tables_reverse", values)).d_personal.data);
      loss += sum(values.loss.data);
    }
    return { loss, gradient };
  }

  // Give a segment's answers, and their rows of the tables.
  async inputs(segment, personal) {
    const answers = this.answers.slice(...segment);
    return {
      ...(await this.tables(answers, personal, this.places)),
      item: this.bundle.itemValues(answers.map((answer) => answer.item)),
      gap: floats(this.gaps.slice(...segment)),
      correct: floats(answers.map(scoreInGraphs)),
      counted: floats(this.counted?.slice(...segment) ?? answers.map((a) => a.correct !== STUDY)),
      correction: floats(this.corrections?.slice(...segment) ?? answers.map(() => 0)),
    };
  }

  #kindAt(place) {
    return this.#kinds[Math.min(place, this.spare)];
  }

  // Run a segment forward from `state`. Gives what went in as well as what came out.
  async #sweep(segment, personal, state) {
    const given = { ...(await this.inputs(segment, personal)), ...state };
    return { ...given, ...(await this.bundle.run("sweep", given)) };
  }
}

export function scoreInGraphs({ correct }) {
  return correct === STUDY ? STUDY_IN_GRAPHS : correct;
}

export function segments(count, start = 0) {
  // Below 64 answers a segment, the calls would cost more than the memory is worth.
  const length = Math.max(Math.floor(Math.sqrt(count)), 64);
  const bounds = (_, n) => [start + n * length, Math.min(start + (n + 1) * length, count)];
  return Array.from({ length: Math.ceil((count - start) / length) }, bounds);
}
