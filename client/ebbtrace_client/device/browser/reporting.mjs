// One attempt at the open round: ask, make one report, charge it, and send it.

import { Account } from "./account.mjs";
import { Setback, fieldsOf, unavailable } from "./link.mjs";
import { reportFor } from "./making.mjs";
import { signedOffer } from "./offers.mjs";

export const NO_ROUND = ["waiting", "No round wants this device now."];
const TOO_LATE = ["waiting", "The round closed before this device's report."];
const [TAKEN, GONE] = [[200, 201], 410];
// A round that has closed may open again, so a late report is kept.
const NEVER_TAKEN = [400, 403, 409, 413];

export class Reporter {
  #device;
  #link;
  #gateway;

  constructor(device, link) {
    [this.#device, this.#link, this.#gateway] = [device, link, device.bundle.manifest.gateway];
  }

  account() {
    return Account.read(this.#device.store, this.#gateway.period);
  }

  async attempt(drawTimes, show) {
    checkBudget((await this.account()).spent());
    const offer = await this.#offer();
    if (!offer) return NO_ROUND;
    const [times, account] = [drawTimes(), await this.account()];
    for (const charge of account.charges) {
      if (charge.report && charge.callId !== offer.id) await account.settle(charge);
    }
    if (account.chargeFor(offer.id)) return this.#send(offer, "");
    checkBudget(account.spent(offer.call.run) + offer.call.cost);
    await show("working", "This device is making its report.");
    const [report, note] = await reportFor(offer, times, this.#device);
    // Rounds close without their last few devices, which would otherwise pay for nothing.
    if ((await this.#offer())?.id !== offer.id) return TOO_LATE;
    await this.#charge(offer, report);
    return this.#send(offer, note);
  }

  async #offer() {
    const fields = fieldsOf(await this.#link.ask("round"));
    return fields === null ? null : signedOffer(fields, this.#gateway);
  }

  async #charge({ id, call: { run, cost } }, report) {
    const account = await this.account();
    if (account.chargeFor(id)) return;
    checkBudget(account.spent(run) + cost);
    this.#device.stopped.throwIfAborted();
    await account.add({ callId: id, period: account.period, run, cost, report });
  }

  // Send what the store holds, which may be another tab's report.
  async #send(offer, note) {
    const account = await this.account();
    checkBudget(account.spent(offer.call.run));
    const charge = account.chargeFor(offer.id);
    if (!charge?.report) return ["waiting", "This device has reported to the open round."];
    const reply = await this.#link.ask("reports", { body: charge.report });
    if (reply.status === GONE) return TOO_LATE;
    if (![...TAKEN, ...NEVER_TAKEN].includes(reply.status)) throw unavailable(reply);
    await account.settle(charge);
    if (NEVER_TAKEN.includes(reply.status)) {
      throw new Setback("refused", `The gateway refused the report, with status ${reply.status}.`);
    }
    return ["sent", `The gateway has this device's report.${note}`];
  }
}

function checkBudget(total) {
  if (total > 1) {
    throw new Setback("spent", "This learner's budget is spent, until the app has a new period.");
  }
}
