// A second run of the ODE, under a learner's personal values, beside the shared one.

import { BOOKMARKS_HELD, BOOKMARK_EVERY, bookmarkedTurns } from "./bookmarks.mjs";
import { Claims, between } from "./claims.mjs";
import { floats } from "./tensors.mjs";

// It catches up with the history when it is read, so it costs `record` nothing.
export class Own {
  // Each is the ODE's `state` after so many `answers`, with so much of `forgetting` acting.
  // The latest comes last. Those before it are bookmarks.
  runs = [];
  #claims;

  constructor(history, personal) {
    const settings = history.bundle.manifest.tuning;
    [this.history, this.personal] = [history, personal];
    this.isTuned = personal.some(Boolean);
    this.forgettingAt = Object.keys(settings.widths).indexOf("forgetting");
    this.#claims = new Claims(settings);
  }

  // Follow `history`, which is the start of this one's, from the runs that are within it.
  rewound(history) {
    const runs = this.runs
      .filter(({ answers }) => answers <= history.answers.length)
      .map((run) => ({ ...run, state: history.shrunk(run.state) }));
    return Object.assign(new Own(history, this.personal), { runs });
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
    const [count, forgetting] = [history.answers.length, acting[this.forgettingAt]];
    const runs = this.runs.filter((run) => run.forgetting === forgetting);
    let last = runs.at(-1) ?? { answers: 0, forgetting, state: await history.start(acting) };
    for (const end of [...bookmarkedTurns(count), count]) {
      if (end <= last.answers) continue;
      const grown = history.grown(last.state, history.places);
      const { state } = await history.runThrough(acting, grown, last.answers, end);
      runs.push((last = { answers: end, forgetting, state }));
    }
    const marks = runs.slice(0, -1).filter(({ answers }) => answers % BOOKMARK_EVERY === 0);
    this.runs = [...marks.slice(-BOOKMARKS_HELD), last];
    return last;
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
