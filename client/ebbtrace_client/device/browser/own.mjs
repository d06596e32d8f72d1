// A second run of the ODE, under a learner's personal values, beside the shared one.

import { Claims, between } from "./claims.mjs";
import { floats } from "./tensors.mjs";

// It catches up with the history when it is read, so it costs `record` nothing.
export class Own {
  run = null; // The ODE's `state` after so many `answers`, with so much of `forgetting` acting.
  #claims;

  constructor(history, personal) {
    const settings = history.bundle.manifest.tuning;
    [this.history, this.personal] = [history, personal];
    this.isTuned = personal.some(Boolean);
    this.forgettingAt = Object.keys(settings.widths).indexOf("forgetting");
    this.#claims = new Claims(settings);
  }

  claims() {
    return this.#claims.after(this.history.answers, this.history.doubted);
  }

  // Give the values that the ODE runs under, with no more `forgetting` than rests show.
  acting(personal) {
    const [at, most] = [this.forgettingAt, this.claims().mostForgetting];
    return personal.map((value, n) => (n === at ? most && between(-most, value, most) : value));
  }

  async caughtUp() {
    const [history, acting] = [this.history, this.acting(this.personal)];
    const forgetting = acting[this.forgettingAt];
    const isCurrent = this.run?.forgetting === forgetting;
    const run = isCurrent ? this.run : { answers: 0, state: await history.start(acting) };
    const grown = history.grown(run.state, history.places);
    const { state } = await history.runThrough(acting, grown, run.answers);
    return (this.run = { answers: history.answers.length, forgetting, state });
  }

  // Give the inputs that turn a graph's shared forecast into the learner's own.
  async inputs(places) {
    const state = this.history.grown((await this.caughtUp()).state, places);
    return { ...state, ...this.history.learner(this.acting(this.personal), places) };
  }

  // Give the input `pace`, the multiplier on the Λ by which each concept's chance fades.
  paces(places) {
    const forgetting = this.personal[this.forgettingAt];
    const pace = floats(Array(places.size + 1).fill(1));
    if (forgetting) {
      const claims = this.claims();
      for (const name of claims.tallies.keys()) {
        pace.data[places.get(name)] = claims.pace(forgetting, name);
      }
    }
    return { pace };
  }
}
