// Checking what an app passes in.

import { InputError } from "./sealing.mjs";

export const STUDY = "study";
const LAST_TIME = 1e11; // The year 5138 in seconds, but 1973 in milliseconds.
const MOST_INTENSITY = 1e30;
const isName = (name) => typeof name === "string" && name !== "";

export function checkedAnswer(item, concepts, correct, options) {
  const { time, intensity = 1 } = checkedOptions(options, "intensity");
  if (typeof correct === "boolean") correct = Number(correct);
  if (typeof correct === "string" && correct.toLowerCase() === STUDY) correct = STUDY;
  else if (!within(correct, 0, 1)) refuse("score is", correct, 'a number from 0 to 1, or "study"');
  if (!within(intensity, 0, MOST_INTENSITY))
    refuse("intensity is", intensity, "a number, 0 or more");
  return { ...checkedQuestion(item, concepts), correct, time, intensity };
}

export function checkedQuestion(item, concepts) {
  if (item != null && !isName(item)) refuse("item is", item, "its name as text, or null");
  if (concepts instanceof Set) concepts = [...concepts];
  if (!Array.isArray(concepts) || !concepts.length || ![...concepts].every(isName)) {
    refuse("concepts are", concepts, 'a list of names: ["fractions"]');
  }
  const sorted = concepts.length > 1 ? [...new Set(concepts)].sort() : [concepts[0]];
  return { item: item ?? null, concepts: sorted };
}

// A misspelt option would otherwise be ignored, and with it the time of every answer.
export function checkedOptions(options, ...others) {
  if (Object.prototype.toString.call(options) !== "[object Object]") {
    refuse("options are", options, "an object: { time: now }");
  }
  const known = ["time", ...others];
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown !== undefined) {
    throw new InputError(`There is no option "${unknown}" here. Use ${known.join(" or ")}.`);
  }
  const { time = null } = options;
  if (time !== null && !within(time, -LAST_TIME, LAST_TIME)) {
    refuse("time is", time, "Unix seconds: Date.now() / 1000");
  }
  return { ...options, time };
}

export function within(value, least, most) {
  return typeof value === "number" && value >= least && value <= most;
}

export function refuse(what, value, wanted) {
  const shown = ["number", "bigint"].includes(typeof value) ? value : JSON.stringify(value);
  throw new InputError(`The ${what} ${shown}. Give ${wanted}.`);
}
