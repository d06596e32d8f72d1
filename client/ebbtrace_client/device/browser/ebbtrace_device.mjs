// Follow one learner in a browser or in Node, with onnxruntime-web.
//
//   const bundle = await Bundle.load(ort, "bundle/");
//   const learner = await Learner.open(bundle); // Learner.fromBytes(bundle, data) restores one
//   const [item, concepts] = await learner.nextQuestion({ time: now });
//   const chance = await learner.predict(item, concepts, { time: now });
//   await learner.record(item, concepts, 1, { time: now });
//   await learner.outlook({ time: now });
//   await learner.tune();
//   const data = await learner.toBytes();
//
// The model's equations are in the bundle's graphs. This file mirrors ebbtrace_device.py, and
// ebbtrace_device.d.mts describes each method.

import { checkedAnswer, checkedOptions, checkedQuestion, refuse, within } from "./arguments.mjs";
import { Bundle } from "./bundle.mjs";
import { DAY, SLACK, daysTo, doubtedTurns } from "./clock.mjs";
import { Memory } from "./memory.mjs";
import { poolOf, wholeCourse } from "./questions.mjs";
import { InputError } from "./sealing.mjs";
import { memoryIn, namedPersonal, stateOf } from "./states.mjs";
import { floats } from "./tensors.mjs";
import { tuned } from "./tuning.mjs";

const QUESTIONS_AT_ONCE = 2048;
const MOST_PERSONAL = 20;

/** One learner's answers, chances and personal values. Times are Unix seconds. */
class Learner {
  #memory;
  #corrected;
  #queue = Promise.resolve();

  static async open(bundle, state = null) {
    if (state !== null && typeof state !== "string") {
      throw new InputError("The state is not text. For bytes, use Learner.fromBytes.");
    }
    const [learner, shared] = [
      new Learner(),
      Object.keys(bundle.manifest.tuning.widths).map(() => 0),
    ];
    learner.#use(await (state === null ? Memory.fresh(bundle, shared) : memoryIn(bundle, state)));
    return learner;
  }

  static async fromBytes(bundle, data) {
    if (!(ArrayBuffer.isView(data) || data instanceof ArrayBuffer)) {
      throw new InputError("The state is not bytes. Give what toBytes() gave.");
    }
    return Learner.open(bundle, new TextDecoder().decode(data));
  }

  async toBytes() {
    return new TextEncoder().encode(await this.save());
  }

  save() {
    return this.#inTurn(() => stateOf(this.#memory));
  }

  get length() {
    return this.#memory.history.answers.length;
  }

  get bundle() {
    return this.#memory.bundle;
  }

  get answers() {
    return structuredClone(this.#memory.history.answers);
  }

  async record(item, concepts, correct, options = {}) {
    const answer = checkedAnswer(item, concepts, correct, options);
    return this.#inTurn(async () => {
      const memory = await this.#asOf(answer.time);
      await memory.add(answer);
      this.#use(memory);
    });
  }

  undo() {
    return this.#inTurn(async () => {
      if (!this.length) throw new InputError("There is no answer to undo.");
      const { answers } = this.#memory.history;
      const others = answers.slice(0, -1);
      this.#use(await this.#memory.replayed(others, doubtedTurns(others.map(({ time }) => time))));
      return answers.at(-1);
    });
  }

  async predict(item, concepts, options = {}) {
    const answer = checkedAnswer(item, concepts, 0, options);
    return this.#inTurn(async () => (await this.#asOf(answer.time)).forecast(answer));
  }

  async predictMany(questions, options = {}) {
    const { time } = checkedOptions(options);
    const isPair = (pair) => Array.isArray(pair) && pair.length === 2;
    const pairs = questions?.[Symbol.iterator] ? [...questions] : [null];
    if (!pairs.every(isPair))
      throw new InputError('Give the questions as pairs: [["q17", ["fractions"]]].');
    const asked = pairs.map((pair) => checkedQuestion(...pair));
    return this.#inTurn(async () => {
      const [memory, chances] = [await this.#asOf(time), []];
      while (chances.length < asked.length) {
        const some = asked.slice(chances.length, chances.length + QUESTIONS_AT_ONCE);
        chances.push(...(await memory.forecastMany(some, time)));
      }
      return chances;
    });
  }

  async chances(options = {}) {
    return this.#rested(options, 0);
  }

  async mastery(options = {}) {
    return this.#rested(options, this.#memory.bundle.manifest.mastery_days);
  }

  async outlook(options = {}) {
    const { read, today } = await this.#advice(options);
    const standing = ({
      chance,
      low,
      high,
      lasting,
      answered,
      stuck,
      due,
      review,
      assumed,
      review_in_days: days,
    }) => ({
      chance,
      low,
      high,
      mastery: lasting,
      answers: Math.round(answered),
      stuck: Boolean(stuck),
      due: Boolean(due),
      review: Boolean(review),
      reviewInDays: Number.isNaN(days) ? null : days,
      reviewOn: Number.isNaN(days)
        ? null
        : new Date((today + days) * DAY * 1000).toISOString().slice(0, 10),
      reviewBasis: Number.isNaN(days) ? null : assumed ? "assumed" : "measured",
    });
    return new Map([...read].map(([name, outputs]) => [name, standing(outputs)]));
  }

  async nextQuestion(options = {}) {
    const { time, questions = null, ...others } = checkedOptions(options, "questions", "target");
    const [{ bundle }, target] = [this.#memory, this.#target(others.target)];
    const pool = questions === null ? wholeCourse(bundle) : poolOf(bundle, questions);
    return this.#inTurn(async () => {
      const memory = await this.#asOf(time);
      const { item, concepts } = pool.questions[await memory.choice(pool, time, target)];
      return [item, [...concepts]];
    });
  }

  async practiseNext(options = {}) {
    const { read } = await this.#advice(options);
    const need = (name) =>
      Number.isNaN(read.get(name).need) ? Number.MAX_VALUE : read.get(name).need;
    return [...read.keys()].sort((one, other) => need(one) - need(other));
  }

  get personal() {
    return namedPersonal(this.#memory);
  }

  tune() {
    return this.#inTurn(async () => {
      const history = await this.#memory.correctedHistory();
      const [outcome, gain, personal] = await tuned(history, this.#memory.own);
      if (outcome === "tuned" || outcome === "dropped") this.#usePersonal(personal);
      return { outcome, gain, personal: this.personal };
    });
  }

  async usePersonal(personal) {
    const names = Object.keys(this.personal);
    const isValue = ([name, value]) =>
      names.includes(name) && within(value, -MOST_PERSONAL, MOST_PERSONAL);
    if (personal?.constructor !== Object || !Object.entries(personal).every(isValue)) {
      refuse("personal values are", personal, "those from tune()");
    }
    const values = names.map((name) => personal[name] ?? 0);
    return this.#inTurn(() => this.#usePersonal(values));
  }

  lossAndGradient(personal, answers = Infinity) {
    return this.#inTurn(() =>
      this.#memory.history.lossAndGradient(personal, Math.min(answers, this.length)),
    );
  }

  // Calls take effect in the order in which they were made, awaited or not.
  #inTurn(work) {
    const result = this.#queue.then(work);
    this.#queue = result.catch(() => {});
    return result;
  }

  #use(memory) {
    this.#memory = this.#corrected = memory;
  }

  #usePersonal(personal) {
    this.#memory.usePersonal(personal);
    this.#use(this.#memory);
  }

  // Give the memory, without any times that `time` shows to be from a wrong clock.
  async #asOf(time) {
    const { clock, history } = this.#memory;
    if (time === null || clock.latest === null) return this.#memory;
    if (time + SLACK >= clock.latest && this.#memory.isSettled()) return this.#memory;
    const doubted = doubtedTurns([...history.answers.map((answer) => answer.time), time]);
    const agreeing = [this.#memory, this.#corrected].find(
      (memory) => `${memory.doubted}` === `${doubted}`,
    );
    return agreeing ?? (this.#corrected = await this.#memory.replayed(history.answers, doubted));
  }

  #rested(options, moreDays) {
    const { time } = checkedOptions(options);
    return this.#inTurn(async () => {
      const memory = await this.#asOf(time);
      const read = await memory.standing("rest", time, {
        days: floats([daysTo(memory.clock, time) + moreDays]),
      });
      return new Map([...read].map(([name, { rested }]) => [name, rested]));
    });
  }

  #target(given) {
    const target = given ?? this.#memory.bundle.manifest.target;
    if (!(within(target, 0, 1) && target > 0 && target < 1))
      refuse("target is", target, "a chance between 0 and 1");
    return target;
  }

  // Give the outputs of the graph `outlook`, and the learner's day, counted from 1970.
  #advice(options) {
    const { time, utcOffset = null, ...others } = checkedOptions(options, "target", "utcOffset");
    const target = this.#target(others.target);
    if (utcOffset !== null && !within(utcOffset, -DAY, DAY))
      refuse("UTC offset is", utcOffset, "the seconds east of UTC");
    return this.#inTurn(async () => {
      const memory = await this.#asOf(time);
      const [days, moment] = [daysTo(memory.clock, time), time ?? memory.clock.latest];
      const local =
        (moment + (utcOffset ?? -60 * new Date(1000 * moment).getTimezoneOffset())) / DAY;
      const today = Math.floor(local);
      const tonight = memory.clock.latest === null ? NaN : days + today + 1 - local;
      const asked = { days: floats([days]), tonight: floats([tonight]), target: floats([target]) };
      return { read: await memory.standing("outlook", time, asked), today };
    });
  }
}

export { Bundle, InputError, Learner };
