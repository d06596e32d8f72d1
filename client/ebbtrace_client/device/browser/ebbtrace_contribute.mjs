// Help to train the shared model, while the learner's answers stay on the device.
//
//   const learner = await Learner.open(await newest(bundle, "ada"));
//   const libraries = { prio3, hpke }; // The npm modules @divviup/prio3 and hpke.
//   const helper = await contribute(learner, { ticket, libraries, store: "ada" }); // Ask first.
//   helper.status;
//   helper.stop();
//
// It needs ebbtrace_device.mjs beside it. This file mirrors ebbtrace_contribute.py, and
// ebbtrace_contribute.d.mts describes each option.

import { refuse } from "./arguments.mjs";
import { Learner } from "./ebbtrace_device.mjs";
import { keepModel, keptModel, newest } from "./kept.mjs";
import { Link, Setback, fieldsOf } from "./link.mjs";
import { secureDither } from "./making.mjs";
import { AT_ONCE, Pace, drawnTimes, monotonic, restUntil } from "./pace.mjs";
import { NO_ROUND, Reporter } from "./reporting.mjs";
import { InputError } from "./sealing.mjs";
import { storeNamed } from "./stores.mjs";

/** Begin to send reports for `learner`, or for whichever learner that function gives. */
async function contribute(learner, options) {
  const { ticket, libraries, store: name, ...others } = options ?? {};
  const { onStatus = () => {}, background = true, dither = secureDither, ...unknown } = others;
  const current = typeof learner === "function" ? learner : () => learner;
  const { bundle } = checkedLearner(await current());
  for (const option in unknown) throw new InputError(`There is no option "${option}" here.`);
  if (typeof ticket !== "string" || !/^[!-~]{1,200}$/.test(ticket.trim())) {
    throw new InputError("The ticket is not one. Give the text that the gateway issued.");
  }
  if (!(libraries?.prio3?.Prio3SumVec && libraries.hpke?.CipherSuite)) {
    throw new InputError(
      "The libraries are not { prio3, hpke }. Give the modules, as " +
        '`import * as prio3 from "@divviup/prio3"` and `import * as hpke from "hpke"` do.',
    );
  }
  if (typeof onStatus !== "function") refuse("option onStatus is", onStatus, "a function");
  const store = storeNamed(name);
  await store.prepare()?.catch((cause) => {
    throw new InputError(`The store cannot be made (${cause.message}). Name a folder.`, { cause });
  });
  const device = { bundle, current, store, dither, libraries };
  return Helper.start(device, ticket.trim(), onStatus, background);
}

function checkedLearner(learner) {
  if (!(learner instanceof Learner)) {
    throw new InputError(
      "The first argument of contribute is not a Learner, or a function that gives one. " +
        "Take Learner from the ebbtrace_device.mjs beside this file.",
    );
  }
  if (!learner.bundle.manifest.gateway) {
    throw new InputError(
      "This bundle names no gateway, so it cannot contribute. Export it again with " +
        "--gateway and --invitation.",
    );
  }
  return learner;
}

/** What `contribute` gives. Nothing here throws. */
class Helper {
  #switch = new AbortController();
  #queue = Promise.resolve();
  #onStatus = () => {};
  #device;
  #link;
  #reporter;
  #kept;
  #inUse;
  #shown;

  static async start(device, ticket, onStatus, background) {
    const [helper, { bundle, store }] = [new Helper(), device];
    helper.#device = { ...device, stopped: helper.#switch.signal };
    helper.#link = new Link(bundle.manifest.gateway, ticket, helper.#switch.signal);
    helper.#reporter = new Reporter(helper.#device, helper.#link);
    [helper.#kept, helper.#inUse] = [await keptModel(bundle, store), bundle.id];
    await helper.#show("waiting", "This device has not asked the gateway yet.");
    helper.#onStatus = onStatus;
    // Only being stopped ends it.
    if (background) helper.#run().catch(() => {});
    return helper;
  }

  get status() {
    const stopped = { state: "stopped", detail: "This device sends nothing." };
    return { ...this.#shown, ...(this.#switch.signal.aborted && stopped) };
  }

  async step() {
    // Nothing else here keeps Node alive, and the caller is waiting.
    const alive = setInterval(() => {}, 1e6);
    await this.#inTurn(
      () => AT_ONCE,
      () => true,
    );
    clearInterval(alive);
    return this.status;
  }

  stop() {
    if (this.#switch.signal.aborted) return;
    this.#switch.abort();
    this.#tell();
  }

  async #run() {
    for (const pace = new Pace(); ; ) {
      const [outcome, ended] = await this.#inTurn(drawnTimes, () => pace.isModelDue());
      const wentWell = ["waiting", "sent"].includes(outcome[0]);
      const rest = pace.nextRest(this.#link.rest, wentWell, outcome !== NO_ROUND);
      await restUntil(ended + rest, this.#switch.signal);
    }
  }

  #inTurn(times, isModelDue) {
    return (this.#queue = this.#queue.then(() => this.#attempt(times, isModelDue)));
  }

  async #attempt(times, isModelDue) {
    this.#link.rest = null;
    let outcome = await outcomeOf(this.#reporter.attempt(times, (...now) => this.#show(...now)));
    if (!["offline", "ticket"].includes(outcome[0]) && isModelDue()) {
      const fault = await outcomeOf(this.#fetchModel());
      if (outcome === NO_ROUND) outcome = fault;
    }
    // The app may take a while to give its learner, which must not put the next attempt off.
    const ended = monotonic();
    await this.#show(...outcome);
    return [outcome, ended];
  }

  async #fetchModel() {
    const reply = await this.#link.ask("model", { tag: this.#kept.tag });
    const [fields, { bundle, store }] = [fieldsOf(reply), this.#device];
    try {
      if (fields !== null) this.#kept = await keepModel(bundle, store, fields, reply.tag);
    } catch (error) {
      // The same model would only be fetched and refused again.
      if (error instanceof Setback) this.#kept.tag = reply.tag;
      throw error;
    }
    return NO_ROUND;
  }

  async #show(state, detail) {
    const account = await this.#reporter.account().catch(() => null);
    const [reports, spent] = [account?.counted().length ?? 0, Math.min(account?.spent() ?? 1, 1)];
    const kept = this.#kept.bundle;
    if (this.#inUse !== kept.id) {
      await quietly(async () => (this.#inUse = (await this.#device.current()).bundle.id));
    }
    const hasNewModel = kept !== this.#device.bundle && this.#inUse !== kept.id;
    this.#shown = { state, detail, reports, spent, hasNewModel };
    if (!this.#switch.signal.aborted) this.#tell();
  }

  #tell() {
    quietly(async () => this.#onStatus(this.status));
  }
}

const quietly = (work) => work().catch((error) => console.error(error));

function outcomeOf(work) {
  return work.catch((error) =>
    error instanceof Setback
      ? [error.state, error.message]
      : ["failed", `This device could not take part (${error?.message}).`],
  );
}

export { contribute, newest };
