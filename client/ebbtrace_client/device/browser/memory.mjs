// All that follows from a learner's answers, under one bundle and their personal values.

import { BOOKMARKS_HELD, BOOKMARK_EVERY } from "./bookmarks.mjs";
import { clockAt, daysTo } from "./clock.mjs";
import { AnswerHistory, NO_ANSWER, scoreInGraphs } from "./history.mjs";
import { matcher, nameKey } from "./naming.mjs";
import { Own } from "./own.mjs";
import { networkOutputs } from "./tallies.mjs";
import { byName, carried, floats, integers, stacked, zeros } from "./tensors.mjs";

const CACHED_ACTIVITIES = 1024;
const NO_TIME = -1;

export class Memory {
  // Row 0 stands for every item that the learner has not met.
  itemRows = new Map();
  itemState = {};
  itemTimes = [0];
  bookmarks = [];
  #activities = new Map();

  static async fresh(bundle, personal) {
    const [memory, history] = [new Memory(), new AnswerHistory(bundle)];
    const clock = { kind: bundle.manifest.clock, latest: null, logHours: 0, reading: 0 };
    const shared = personal.map(() => 0);
    Object.assign(memory, {
      bundle,
      shared,
      history,
      clock,
      // No personal value reaches this. They act through `own`, within its claims.
      state: await history.start(shared),
    });
    memory.usePersonal(personal);
    for (const { name, per, zeros: width } of bundle.manifest.state.filter(
      (field) => field.zeros,
    )) {
      if (per === "item") memory.itemState[name] = [new Float32Array(width)];
      else memory.state[name] = zeros(1, ...(per === "concept" ? [history.spare + 1] : []), width);
    }
    return memory;
  }

  // Give the memory of `answers`, which are this one's as far as both go. It starts from the latest
  // bookmark before which the same times were believed.
  async replayed(answers, doubted) {
    const [untimed, wereUntimed] = [new Set(doubted), new Set(this.doubted)];
    const differs = (turn) => untimed.has(turn) !== wereUntimed.has(turn);
    const changed = [doubted, this.doubted].map((turns) => turns.find(differs) ?? Infinity);
    const alike = Math.min(answers.length, ...changed);
    const usable = this.bookmarks.filter((mark) => mark.answers <= alike).length;
    const memory = usable
      ? this.#rewound(usable - 1)
      : await Memory.fresh(this.bundle, this.personal);
    for (let turn = memory.history.answers.length; turn < answers.length; turn++) {
      await memory.add(answers[turn], !untimed.has(turn));
    }
    memory.history.doubted = doubted;
    return memory;
  }

  get doubted() {
    return this.history.doubted;
  }

  // Say whether enough times have followed the doubted ones that none can count again.
  isSettled() {
    const { doubted, history } = this;
    if (!doubted.length) return true;
    const counts = (gap) => gap || this.clock.kind === "answers";
    return history.gaps.slice(doubted.at(-1)).filter(counts).length > doubted.length;
  }

  // Copy the history with its corrections, so that its loss is that of the forecasts.
  async correctedHistory() {
    const history = this.history.narrowed();
    const width = this.state.learner_counters.data.length;
    if (this.bundle.manifest.bound) {
      history.corrections = await networkOutputs(history, this.shared, width);
    }
    return history;
  }

  async forecast(asked) {
    const answer = this.#respelt(asked);
    const places = this.history.placesWith(answer.concepts);
    const { given } = await this.#inputs(answer, places, answer.time);
    // A known question is spared the reading of the marks.
    const isNew = this.bundle.isNew(answer.item);
    const [graph, read] = isNew ? ["forecast_new", "tempered"] : ["forecast", "chance"];
    const [shared] = (await this.bundle.run(graph, given))[read].data;
    if (!this.own.isTuned) return shared;
    Object.assign(given, await this.own.inputs(places));
    Object.assign(given, await this.bundle.run("tables", given));
    const [own] = (await this.bundle.run(graph, given))[read].data;
    return this.own.claims().forecast(shared, own, answer.concepts);
  }

  async forecastMany(asked, time) {
    const [questions, clock] = [
      asked.map((each) => this.#respelt(each)),
      clockAt(this.clock, time),
    ];
    const [distinct, sets] = [new Map(), []];
    const activity = questions.map(({ concepts }) => {
      const key = JSON.stringify(concepts);
      if (!distinct.has(key)) distinct.set(key, sets.push(concepts) - 1);
      return distinct.get(key);
    });
    const places = this.history.placesWith(sets.flat());
    const given = {
      ...this.history.grown(this.state, places),
      ...this.history.learner(this.shared, places),
      ...this.history.activities(sets, places),
      ...this.#ofItems(
        questions.map(({ item }) => item),
        clock,
      ),
      activity: integers(activity),
    };
    const shared = [...(await this.bundle.run("questions", given)).chance.data];
    if (!this.own.isTuned) return shared;
    Object.assign(given, await this.own.inputs(places));
    const [own, claims] = [(await this.bundle.run("questions", given)).chance, this.own.claims()];
    return shared.map((chance, n) => claims.forecast(chance, own.data[n], questions[n].concepts));
  }

  // Give the number of the question to ask next.
  async choice(pool, time, target) {
    const { history } = this;
    const spelt = (name) => this.#respelt({ item: null, concepts: [name] }).concepts[0];
    const names = pool.concepts.map(spelt);
    const places = history.placesWith(names);
    const rows = pool.items.map((item) => this.itemRows.get(item) ?? 0);
    // This counts study, which the counters do not.
    const latest = history.answers.slice(-this.bundle.manifest.longest_wait);
    const ago = new Map(latest.map(({ item }, turn) => [item ?? "", latest.length - turn]));
    const given = {
      ...this.history.grown(this.state, places),
      ...history.learner(this.shared, places),
      ...this.own.paces(places),
      ...byName(this.itemState, (name) => stacked(rows.map((row) => this.itemState[name][row]))),
      ...pool.values,
      concepts: integers(names.map((name) => places.get(name))),
      ago: floats(pool.items.map((item) => ago.get(item) ?? Infinity)),
      days: floats([daysTo(this.clock, time)]),
      target: floats([target]),
    };
    return Number((await this.bundle.run("choice", given)).question.data[0]);
  }

  async add(written, believed = true) {
    const [answer, history] = [this.#respelt(written), this.history];
    const places = history.placesWith(answer.concepts);
    const { given, clock } = await this.#inputs(answer, places, believed ? answer.time : null);
    const after = await this.bundle.run("update", given);
    const turn = history.answers.length;
    if (turn && turn % BOOKMARK_EVERY === 0) {
      const sizes = { answers: turn, concepts: history.places.size, items: this.itemTimes.length };
      const mark = { ...sizes, clock: this.clock, state: this.state, overwritten: [] };
      this.bookmarks = [...this.bookmarks, mark].slice(-BOOKMARKS_HELD);
    }
    this.state = carried(after, this.state);
    if (answer.item !== null) {
      const row = this.itemRows.get(answer.item) ?? this.itemTimes.length;
      if (row < this.bookmarks.at(-1)?.items) {
        const was = byName(this.itemState, (name) => [...this.itemState[name][row]]);
        this.bookmarks.at(-1).overwritten.push([row, this.itemTimes[row], was]);
      }
      this.itemRows.set(answer.item, row);
      this.itemTimes[row] = clock.reading;
      for (const name in this.itemState) this.itemState[name][row] = after[`next_${name}`].data;
    }
    if (places !== history.places) {
      this.#activities.clear();
      history.places = places;
    }
    history.answers.push(answer);
    history.gaps.push(clock.reading - this.clock.reading);
    this.clock = clock;
  }

  usePersonal(personal) {
    [this.personal, this.own] = [personal, new Own(this.history, personal)];
  }

  // Run a graph that reads every concept, and give a Map from each concept to its outputs.
  async standing(graph, time, asked) {
    const { places } = this.history;
    const { given } = await this.#inputs(NO_ANSWER, places, time);
    const outputs = await this.bundle.run(graph, { ...given, ...this.own.paces(places), ...asked });
    const read = ([name, place]) => [
      name,
      byName(outputs, (output) => outputs[output].data[place]),
    ];
    return new Map([...places].map(read));
  }

  // Copy the memory as it was at the bookmark that follows the first `held`.
  #rewound(held) {
    const { answers, concepts, items, clock, state } = this.bookmarks[held];
    const history = this.history.until(answers, concepts);
    const memory = Object.assign(new Memory(), this, {
      history,
      own: this.own.rewound(history),
      clock,
      state,
      bookmarks: this.bookmarks.slice(0, held),
      itemRows: new Map([...this.itemRows].slice(0, items - 1)),
      itemTimes: this.itemTimes.slice(0, items),
      itemState: byName(this.itemState, (name) => this.itemState[name].slice(0, items)),
    });
    const changes = this.bookmarks.slice(held).flatMap(({ overwritten }) => overwritten);
    for (const [row, time, was] of changes.reverse().filter(([row]) => row < items)) {
      memory.itemTimes[row] = time;
      for (const name in was) memory.itemState[name][row] = new Float32Array(was[name]);
    }
    if (concepts === this.history.places.size) memory.#activities = new Map(this.#activities);
    return memory;
  }

  // Spell names as the model does, and a concept that it lacks as this learner first did.
  #respelt(answer) {
    const { places, spare } = this.history;
    const item = answer.item && this.bundle.itemNamed(answer.item);
    if (answer.concepts.every((name) => places.has(name))) return { ...answer, item };
    const own = matcher([...places.keys()].slice(spare), nameKey);
    const concepts = answer.concepts.map((name) => own(this.bundle.conceptNamed(name)));
    return { ...answer, item, concepts: [...new Set(concepts)].sort() };
  }

  #ofItems(items, clock) {
    const rows = items.map((item) => this.itemRows.get(item) ?? 0);
    return {
      ...byName(this.itemState, (name) => stacked(rows.map((row) => this.itemState[name][row]))),
      item: this.bundle.itemValues(items),
      item_gap: floats(rows.map((row) => row && clock.reading - this.itemTimes[row])),
      gap: floats([clock.reading - this.clock.reading]),
    };
  }

  // Gather all that the graphs need for one answer, and the clock at that answer.
  async #inputs(answer, places, time) {
    const [activity, isUsual] = [
      JSON.stringify([answer.concepts, answer.intensity]),
      places === this.history.places,
    ];
    let rows = isUsual && this.#activities.get(activity);
    if (!rows) {
      rows = await this.history.tables([answer], this.shared, places);
      if (this.#activities.size >= CACHED_ACTIVITIES) this.#activities.clear();
      if (isUsual) this.#activities.set(activity, rows);
    }
    const clock = clockAt(this.clock, time);
    const isTimed = time !== null && this.clock.latest !== null;
    const own = {
      ...this.#ofItems([answer.item], clock),
      pause: floats([isTimed ? daysTo(this.clock, time) : NO_TIME]),
      correct: floats([scoreInGraphs(answer)]),
    };
    return { given: { ...rows, ...this.history.grown(this.state, places), ...own }, clock };
  }
}
