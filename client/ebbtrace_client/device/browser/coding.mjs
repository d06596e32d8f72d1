// A learner's answers as a round takes them, and a segment of them as its graphs do.

import { clockAt, doubtedTurns } from "./clock.mjs";
import { scoreInGraphs } from "./history.mjs";
import { itemKey, matcher, nameKey } from "./naming.mjs";
import { floats, integers } from "./tensors.mjs";

const [NO_ROW, LEARNER_ROW] = [0, 1];

// Give the places of the federation's concepts, which need not be the bundle's own.
export function conceptPlaces({ manifest }) {
  return new Map(manifest.parts.concepts.map((name, place) => [name, place]));
}

// As at a school, only answers whose concepts are all in the federation's curriculum take part.
// Each has its `rows` of counters, for the learner, the item and each concept, and how long each
// was `idle`.
export function coded(bundle, answers) {
  const [{ parts }, places] = [bundle.manifest, conceptPlaces(bundle)];
  const conceptNamed = matcher(parts.concepts, nameKey);
  const itemNamed = matcher(parts.items, itemKey);
  const doubted = new Set(doubtedTurns(answers.map((answer) => answer.time)));
  const listed = new Map(parts.items.map((item, place) => [item, place + 1]));
  const [itemRows, lastUsed] = [new Map(), new Map()];
  let clock = { kind: parts.clock, latest: null, logHours: 0, reading: 0 };
  return answers.flatMap((own, turn) => {
    const concepts = [...new Set(own.concepts.map(conceptNamed))].sort();
    if (!concepts.every((name) => places.has(name))) return [];
    const item = own.item && itemNamed(own.item);
    const [answer, before] = [{ ...own, item, concepts }, clock.reading];
    clock = clockAt(clock, doubted.has(turn) ? null : answer.time);
    const itemRow = item === null ? NO_ROW : numberIn(itemRows, item) + 2 + places.size;
    const rows = [LEARNER_ROW, itemRow, ...concepts.map((name) => 2 + places.get(name))];
    const idle = rows.map((row) => before - (lastUsed.get(row) ?? before));
    for (const row of rows) lastUsed.set(row, clock.reading);
    return { answer, waited: clock.reading - before, listed: listed.get(item) ?? 0, rows, idle };
  });
}

export function segmentValues(history, places, segment) {
  const sets = segment.map(({ answer }) => answer.concepts);
  const dims = [segment.length, 2 + Math.max(...sets.map((names) => names.length))];
  const [own, idle] = [0, 0].map(() => new Array(dims[0] * dims[1]).fill(0));
  const used = new Map([[NO_ROW, 0]]);
  segment.forEach((each, turn) => {
    each.rows.forEach((row, slot) => {
      own[turn * dims[1] + slot] = numberIn(used, row);
      idle[turn * dims[1] + slot] = each.idle[slot];
    });
  });
  return {
    ...history.activities(sets, places),
    intensity: floats(segment.map(({ answer }) => answer.intensity)),
    correct: floats(segment.map(({ answer }) => scoreInGraphs(answer))),
    waited: floats(segment.map((each) => each.waited)),
    listed: integers(segment.map((each) => each.listed)),
    whose: integers(sets.flatMap((names, turn) => names.map(() => turn))),
    which: integers(sets.flat().map((name) => places.get(name))),
    used: integers([...used.keys()]),
    own: { ...integers(own), dims },
    idle: { ...floats(idle), dims },
  };
}

// Number the keys in the order in which they come.
function numberIn(numbers, key) {
  if (!numbers.has(key)) numbers.set(key, numbers.size);
  return numbers.get(key);
}
