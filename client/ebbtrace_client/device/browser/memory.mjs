// All that follows from a learner's answers, under one bundle and their personal values.

import { clockAt, daysTo } from "./clock.mjs";
import { AnswerHistory, NO_ANSWER, scoreInGraphs } from "./history.mjs";
import { matcher, nameKey } from "./naming.mjs";
import { byName, carried, floats, integers, stacked, withCopies, zeros } from "./tensors.mjs";

const CACHED_ACTIVITIES = 1024;
const NO_TIME = -1;

export class Memory {
  doubted = []; // The answers whose times are not believed.
  // Row 0 stands for every item that the learner has not met.
  itemRows = new Map();
  itemState = {};
  itemTimes = [0];
  #activities = new Map();

  static async fresh(bundle, personal) {
    const [memory, history] = [new Memory(), new AnswerHistory(bundle)];
    const clock = { kind: bundle.manifest.clock, latest: null, logHours: 0, reading: 0 };
    Object.assign(memory, {
      bundle,
      personal,
      history,
      clock,
      state: await history.start(personal),
    });
    for (const { name, per, zeros: width } of bundle.manifest.state.filter(
      (field) => field.zeros,
    )) {
      if (per === "item") memory.itemState[name] = [new Float32Array(width)];
      else memory.state[name] = zeros(1, ...(per === "concept" ? [history.spare + 1] : []), width);
    }
    return memory;
  }

  static async replayed(bundle, personal, answers, doubted) {
    const [memory, untimed] = [await Memory.fresh(bundle, personal), new Set(doubted)];
    for (const [turn, answer] of answers.entries()) await memory.add(answer, !untimed.has(turn));
    return Object.assign(memory, { doubted });
  }

  // Say whether enough times have followed the doubted ones that none can count again.
  isSettled() {
    const { doubted, history } = this;
    if (!doubted.length) return true;
    const counts = (gap) => gap || this.clock.kind === "answers";
    return history.gaps.slice(doubted.at(-1)).filter(counts).length > doubted.length;
  }

  // Give the history with its corrections, so that its loss is that of the forecasts.
  async correctedHistory() {
    if (!this.bundle.manifest.bound) return this.history;
    const again = await Memory.fresh(this.bundle, this.personal);
    const [untimed, corrections] = [new Set(this.doubted), []];
    for (const [turn, answer] of this.history.answers.entries()) {
      const believed = untimed.has(turn) ? { ...answer, time: null } : answer;
      corrections.push(await again.forecast(believed, "network"));
      await again.add(believed);
    }
    return Object.assign(again.history, { corrections });
  }

  async forecast(asked, output = "chance") {
    const answer = this.#respelt(asked);
    const { given } = await this.#inputs(
      answer,
      this.history.placesWith(answer.concepts),
      answer.time,
    );
    // A known question is spared the reading of the marks.
    if (output === "chance" && this.bundle.isNew(answer.item)) {
      return (await this.bundle.run("forecast_new", given)).tempered.data[0];
    }
    return (await this.bundle.run("forecast", given))[output].data[0];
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
      ...this.#grown(this.state, places),
      ...this.history.learner(this.personal, places),
      ...this.history.activities(sets, places),
      ...this.#ofItems(
        questions.map(({ item }) => item),
        clock,
      ),
      activity: integers(activity),
    };
    return [...(await this.bundle.run("questions", given)).chance.data];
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
      ...this.#grown(this.state, places),
      ...history.learner(this.personal, places),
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
    this.state = carried(after, this.state);
    if (answer.item !== null) {
      const row = this.itemRows.get(answer.item) ?? this.itemTimes.length;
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

  async usePersonal(personal) {
    // The counters and the marks do not depend on the personal values.
    this.state = { ...this.state, ...(await this.history.runThrough(personal)).state };
    this.personal = personal;
    this.#activities.clear();
  }

  // Run a graph that reads every concept, and give a Map from each concept to its outputs.
  async standing(graph, time, asked) {
    const { places } = this.history;
    const { given } = await this.#inputs(NO_ANSWER, places, time);
    const outputs = await this.bundle.run(graph, { ...given, ...asked });
    const read = ([name, place]) => [
      name,
      byName(outputs, (output) => outputs[output].data[place]),
    ];
    return new Map([...places].map(read));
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

  #grown(state, places) {
    if (places === this.history.places) return state;
    const fields = this.bundle.manifest.state.filter(
      ({ name, per }) => per === "concept" && name in state,
    );
    const grown = fields.map(({ name }) => [
      name,
      withCopies(state[name], this.history.spare, places.size + 1),
    ]);
    return { ...state, ...Object.fromEntries(grown) };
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
      rows = await this.history.tables([answer], this.personal, places);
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
    return { given: { ...rows, ...this.#grown(this.state, places), ...own }, clock };
  }
}
