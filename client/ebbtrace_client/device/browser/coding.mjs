// A learner's answers as a round takes them, and a segment of them as its graphs do.

import { clockAt, doubtedTurns } from "./clock.mjs";
import { scoreInGraphs } from "./history.mjs";
import { floats, integers } from "./tensors.mjs";

const [NO_ROW, LEARNER_ROW] = [0, 1];

// As at a school, only answers whose concepts are all in the curriculum take part. Each has its
// `rows` of counters, for the learner, the item and each concept, and how long each was `idle`.
export function coded({ manifest, places }, answers) {
  const doubted = new Set(doubtedTurns(answers.map((answer) => answer.time)));
  const listed = new Map(manifest.slots.items.map((item, place) => [item, place + 1]));
  const [itemRows, lastUsed] = [new Map(), new Map()];
  let clock = { kind: manifest.parts.clock, latest: null, logHours: 0, reading: 0 };
  return answers.flatMap((answer, turn) => {
    const [{ item, concepts }, before] = [answer, clock.reading];
    if (!concepts.every((name) => places.has(name))) return [];
    clock = clockAt(clock, doubted.has(turn) ? null : answer.time);
    const itemRow = item === null ? NO_ROW : numberIn(itemRows, item) + 2 + places.size;
    const rows = [LEARNER_ROW, itemRow, ...concepts.map((name) => 2 + places.get(name))];
    const idle = rows.map((row) => before - (lastUsed.get(row) ?? before));
    for (const row of rows) lastUsed.set(row, clock.reading);
    return { answer, waited: clock.reading - before, listed: listed.get(item) ?? 0, rows, idle };
  });
}

export function segmentValues(history, segment) {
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
    ...history.activities(sets, history.places),
    intensity: floats(segment.map(({ answer }) => answer.intensity)),
    correct: floats(segment.map(({ answer }) => scoreInGraphs(answer))),
    waited: floats(segment.map((each) => each.waited)),
    listed: integers(segment.map((each) => each.listed)),
    whose: integers(sets.flatMap((names, turn) => names.map(() => turn))),
    which: integers(sets.flat().map((name) => history.places.get(name))),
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
