// Making a report from a learner's answers, or from pure dither if that fails.

import { fromHex } from "./encodings.mjs";
import { Setback } from "./link.mjs";
import { monotonic, restUntil } from "./pace.mjs";
import { ownPart } from "./parts.mjs";
import { makeReport } from "./report.mjs";
import { InputError } from "./sealing.mjs";
import { bitsFor, signsOf } from "./signs.mjs";

const WORDS_AT_ONCE = 2 ** 14;

/** Draw standard normals from the system's randomness, by the Box-Muller transform. */
export function secureDither(bits) {
  const words = new Uint32Array(2 * bits);
  for (let first = 0; first < words.length; first += WORDS_AT_ONCE) {
    crypto.getRandomValues(words.subarray(first, first + WORDS_AT_ONCE));
  }
  const share = (place) => (words[place] + 1) / 2 ** 32;
  const normal = (_, n) =>
    Math.sqrt(-2 * Math.log(share(n))) * Math.cos(2 * Math.PI * share(bits + n));
  return Float64Array.from({ length: bits }, normal);
}

/** Give the report, and a sentence if the learner's answers could not go into it. */
export async function reportFor(offer, times, { bundle, current, dither, libraries, stopped }) {
  const { call, content, parameters } = offer;
  const paced = interruptible(bundle, times.computed, stopped);
  let [part, note] = [null, ""];
  // Only a trial without the answers may lead to a refusal, which the gateway would see.
  try {
    part = await ownPart(paced, [], call.task, parameters);
    if (part.length !== call.size) throw new InputError("Its size is another than the bundle's.");
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new Setback("refused", `The round does not fit this bundle. ${error.message}`);
  }
  try {
    part = await ownPart(paced, (await current()).answers, call.task, parameters);
  } catch (error) {
    note = ` It holds only dither, as the learner's part was not computed (${error?.message}).`;
  }
  // What follows takes as long for any learner.
  await restUntil(times.sent, stopped);
  const draws = await dither(bitsFor(call.size), call);
  const signs = await signsOf(part, fromHex(call.rotation), draws);
  const sealingKey = fromHex(bundle.manifest.gateway.sealing_key);
  return [await makeReport(libraries, content, signs, sealingKey), note];
}

function interruptible(bundle, limit, stopped) {
  async function run(graph, values) {
    await othersTurn();
    stopped.throwIfAborted();
    if (monotonic() > limit) throw new Error("it took too long");
    return bundle.run(graph, values);
  }
  // A bundle's private fields cannot be inherited.
  const bound = (member) => (typeof member === "function" ? member.bind(bundle) : member);
  return new Proxy(bundle, { get: (_, name) => (name === "run" ? run : bound(bundle[name])) });
}

// onnxruntime never yields to the app's events. A timer would, but a hidden tab's are slowed.
function othersTurn() {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = () => (port1.close(), resolve());
    port2.postMessage(null);
  });
}
