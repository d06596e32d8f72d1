// A learner's own part of a federation's round. The manifest lists the graphs for each task.

import { coded, conceptPlaces, segmentValues } from "./coding.mjs";
import { AnswerHistory, segments } from "./history.mjs";
import { InputError } from "./sealing.mjs";
import { floats, zeros } from "./tensors.mjs";

// After so many milliseconds of work, the page gets a turn.
const LONGEST_TURN = 10;

const randomDraws = (count) => Array.from({ length: count }, Math.random);

// Give what a school would add for this learner, in a round with these `parameters`.
// `draw` gives so many uniform random numbers, by which the judge's controls are shuffled.
export async function ownPart(bundle, answers, task, parameters, draw = randomDraws) {
  const program = programOf(bundle.manifest, task);
  if (parameters.length !== program.parameters) {
    throw new InputError(
      `The round has ${parameters.length} parameters, and this bundle takes ` +
        `${program.parameters} for "${task}". Export the federation's model again.`,
    );
  }
  const work = new Work(bundle, floats(parameters));
  const own = coded(bundle, answers);
  if (!own.length) return new Float64Array(program.size);
  for (const { given, shuffles } of program.runs) {
    for (const name in given) work.values[name] = floats(given[name]);
    await work.runThrough(program, shuffles ? shuffled(own, shuffles, draw) : own);
  }
  for (const [name, total] of work.sums) work.values[name] = floats(total);
  await work.follow(program.end);
  return Float64Array.from(work.values.part.data);
}

function programOf({ parts }, task) {
  if (!parts) {
    throw new InputError("This bundle cannot join rounds. Export it with --gateway.");
  }
  if (!Object.hasOwn(parts.tasks, task)) {
    throw new InputError(`This bundle has no task "${task}". Export the federation's model again.`);
  }
  return parts.tasks[task];
}

// Shuffle either the "answers" or the "gaps", and leave the others where they are.
function shuffled(own, what, draw) {
  // The gap before the first answer is no rest, so it stays where it is.
  const fixed = what === "gaps" ? 1 : 0;
  const keys = draw(own.length - fixed);
  const order = Array.from(keys, (_, turn) => turn).sort((a, b) => keys[a] - keys[b]);
  const moved = [...own.slice(0, fixed), ...order.map((turn) => own[fixed + turn])];
  const [answers, gaps] = what === "gaps" ? [own, moved] : [moved, own];
  return answers.map((each, turn) => ({ ...each, waited: gaps[turn].waited }));
}

// The values that pass from graph to graph by name, and the sums so far.
class Work {
  sums = new Map();
  #bundle;
  #history;
  #turnBegan = performance.now();

  constructor(bundle, parameters) {
    [this.#bundle, this.#history] = [bundle, new AnswerHistory(bundle)];
    this.values = { parameters };
  }

  // Run forward, keeping the state at √N checkpoints, and then back from each of those.
  async runThrough(program, own) {
    const [{ values }, { parts }, checkpoints] = [this, this.#bundle.manifest, []];
    const places = conceptPlaces(this.#bundle);
    const valuesOf = (segment) => segmentValues(this.#history, places, own.slice(...segment));
    const rows = own.reduce((count, each) => Math.max(count, 1 + Math.max(...each.rows)), 0);
    values.tallies = zeros(rows, parts.tally);
    await this.follow(program.start);
    for (const segment of segments(own.length)) {
      if (program.reverse.length) {
        checkpoints.push([segment, parts.checkpointed.map((name) => [name, values[name]])]);
      }
      Object.assign(values, valuesOf(segment));
      await this.follow(program.forward);
    }
    for (const [segment, state] of checkpoints.reverse()) {
      Object.assign(values, valuesOf(segment), Object.fromEntries(state));
      await this.follow(program.reverse);
    }
  }

  async follow(graphs) {
    const onward = {};
    for (const graph of graphs) {
      await this.#giveWay();
      for (const [name, value] of Object.entries(await this.#bundle.run(graph, this.values))) {
        this.values[name] = value;
        if (name.startsWith("next_")) onward[name.slice("next_".length)] = value;
        else if (name.startsWith("sum_")) this.#add(name, value.data);
      }
    }
    Object.assign(this.values, onward);
  }

  #add(name, addend) {
    const total = this.sums.get(name) ?? new Float64Array(addend.length);
    for (let place = 0; place < total.length; place++) total[place] += addend[place];
    this.sums.set(name, total);
  }

  async #giveWay() {
    if (performance.now() - this.#turnBegan < LONGEST_TURN) return;
    // A timer would do, but a hidden tab's may wait a minute each.
    const { port1, port2 } = new MessageChannel();
    await new Promise((resolve) => {
      port1.onmessage = resolve;
      port2.postMessage(null);
    });
    port1.close();
    this.#turnBegan = performance.now();
  }
}
