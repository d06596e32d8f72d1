// A device's own count of its budget. runtime/account.py says why it needs no lock.

import { fromBase64, toBase64 } from "./encodings.mjs";
import { seal, unseal } from "./sealing.mjs";

const CHARGE_NAME = /^charge-(\d+)-([0-9a-f]{64})$/;

/** The store's charges, as they stood when this was read. */
export class Account {
  #store;

  static async read(store, shippedPeriod) {
    const account = new Account();
    account.#store = store;
    const names = (await store.names()).map((name) => CHARGE_NAME.exec(name)).filter(Boolean);
    account.charges = await Promise.all(names.map((found) => chargeIn(store, ...found)));
    // A bundle that was rolled back does not bring an earlier period's budget back.
    account.period = Math.max(shippedPeriod, ...account.charges.map(({ period }) => period));
    return account;
  }

  // Give the period's charges, with those that an app not yet updated made in its runs.
  counted(run = null) {
    const isOwn = ({ period }) => period === this.period;
    const runs = new Set([run, ...this.charges.filter(isOwn).map((charge) => charge.run)]);
    runs.delete(null);
    return this.charges.filter((charge) => isOwn(charge) || runs.has(charge.run));
  }

  spent(run = null) {
    return this.counted(run).reduce((total, { cost }) => total + cost, 0);
  }

  chargeFor(callId) {
    return this.charges.find((charge) => charge.callId === callId);
  }

  // Store a charge durably, unless its call has one already.
  add(charge) {
    return this.#write(charge, false);
  }

  // Forget a report, and keep its cost.
  settle(charge) {
    return this.#write({ ...charge, report: null }, true);
  }

  async #write({ callId, period, run, cost, report }, replace) {
    const sealed = await seal("charge", { run, cost, report: report && toBase64(report) });
    await this.#store.write(`charge-${period}-${callId}`, sealed, replace);
  }
}

// A damaged charge costs more than any budget.
async function chargeIn(store, name, period, callId) {
  const named = { callId, period: Number(period) };
  try {
    const { run, cost, report } = await unseal("charge", await store.read(name), name, "");
    return { ...named, run, cost, report: report && fromBase64(report) };
  } catch {
    return { ...named, run: null, cost: Infinity, report: null };
  }
}
