// How far a learner's answers let their personal values move a figure.
// Every bound starts at the shared figure, and widens with each answer that supports it.

import { STUDY } from "./arguments.mjs";
import { DAY } from "./clock.mjs";

// `recalled` and `lapsed` are the parts of `right` and `wrong` that came straight after a rest.
const UNPRACTISED = {
  right: 0,
  wrong: 0,
  recalled: 0,
  lapsed: 0,
  practisedAt: Infinity,
  returnedAt: -Infinity,
};

export const between = (least, value, most) => Math.min(Math.max(least, value), most);

export class Claims {
  tallies = new Map();
  #settings;
  #count = 0;
  #returns = 0; // The number of answers that came straight after a rest from one of their concepts.
  #latest = -Infinity;

  constructor(settings) {
    this.#settings = settings;
  }

  // Count those of the learner's `answers` that are not counted yet.
  after(answers, doubted) {
    const [rest, untimed] = [this.#settings.rest_days * DAY, new Set(doubted)];
    for (; this.#count < answers.length; this.#count++) {
      const { concepts, correct, time: written } = answers[this.#count];
      const time = untimed.has(this.#count) ? null : written;
      const latest = (this.#latest = Math.max(this.#latest, time ?? -Infinity));
      const [right, wrong] = correct === STUDY ? [0, 0] : [correct, 1 - correct];
      let isReturn = false;
      for (const name of concepts) {
        const was = this.#of(name);
        const returnedAt = latest - was.practisedAt >= rest ? latest : was.returnedAt;
        // Answers that share a time all count, so that their order cannot matter.
        const rested = time === returnedAt && correct !== STUDY;
        isReturn ||= rested;
        this.tallies.set(name, {
          right: was.right + right,
          wrong: was.wrong + wrong,
          recalled: was.recalled + rested * right,
          lapsed: was.lapsed + rested * wrong,
          practisedAt: Number.isFinite(latest) ? latest : Infinity,
          returnedAt,
        });
      }
      this.#returns += isReturn;
    }
    return this;
  }

  // Let only right answers raise a forecast, and only wrong ones lower it. Each bound is a beta
  // posterior's mean, had the answers on the other side not been given. A question on several
  // concepts goes by the one that has shown least.
  forecast(shared, own, concepts) {
    const fewest = (side) => Math.min(...concepts.map((name) => this.#of(name)[side]));
    const [right, wrong, { weight }] = [fewest("right"), fewest("wrong"), this.#settings];
    const least = shared - (shared * wrong) / (weight + wrong);
    return between(least, own, shared + ((1 - shared) * right) / (weight + right));
  }

  // Give the multiplier on a concept's Λ. Only recalls slow it, and only lapses speed it.
  pace(forgetting, concept) {
    const { recalled, lapsed } = this.#of(concept);
    return Math.exp(between(-this.#reach(recalled), forgetting, this.#reach(lapsed)));
  }

  // The most of the personal `forgetting`, either way, that all the rests could show.
  get mostForgetting() {
    return this.#reach(this.#returns);
  }

  #of(concept) {
    return this.tallies.get(concept) ?? UNPRACTISED;
  }

  #reach(count) {
    return Math.log1p(count / this.#settings.weight);
  }
}
