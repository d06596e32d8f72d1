// A learner's answers as a round takes them, and a segment of them as its graphs do.

import { clockAt, doubtedTurns } from "./clock.mjs";
import { scoreInGraphs } from "./history.mjs";
import { itemKey, matcher, nameKey } from "./naming.mjs";
import { tallied, tallyValues } from "./tallies.mjs";
import { floats, integers } from "./tensors.mjs";

// Give the places of the federation's concepts, which need not be the bundle's own.
export function conceptPlaces({ manifest }) {
  return new Map(manifest.parts.concepts.map((name, place) => [name, place]));
}

// As at a school, only answers whose concepts are all in the federation's curriculum take part.
export function coded(bundle, answers) {
  const [{ parts }, places] = [bundle.manifest, conceptPlaces(bundle)];
  const conceptNamed = matcher(parts.concepts, nameKey);
  const itemNamed = matcher(parts.items, itemKey);
  const doubted = new Set(doubtedTurns(answers.map((answer) => answer.time)));
  const listed = new Map(parts.items.map((item, place) => [item, place + 1]));
  let clock = { kind: parts.clock, latest: null, logHours: 0, reading: 0 };
  const taken = answers.flatMap((own, turn) => {
    const concepts = [...new Set(own.concepts.map(conceptNamed))].sort();
    if (!concepts.every((name) => places.has(name))) return [];
    const item = own.item && itemNamed(own.item);
    const [answer, before] = [{ ...own, item, concepts }, clock.reading];
    clock = clockAt(clock, doubted.has(turn) ? null : answer.time);
    return { answer, waited: clock.reading - before, listed: listed.get(item) ?? 0 };
  });
  const gaps = taken.map(({ waited }) => waited);
  const kept = taken.map(({ answer }) => answer);
  return tallied(kept, gaps, places).map((each, turn) => ({ ...taken[turn], ...each }));
}

export function segmentValues(history, places, segment) {
  const sets = segment.map(({ answer }) => answer.concepts);
  return {
    ...history.activities(sets, places),
    intensity: floats(segment.map(({ answer }) => answer.intensity)),
    correct: floats(segment.map(({ answer }) => scoreInGraphs(answer))),
    waited: floats(segment.map((each) => each.waited)),
    listed: integers(segment.map((each) => each.listed)),
    whose: integers(sets.flatMap((names, turn) => names.map(() => turn))),
    which: integers(sets.flat().map((name) => places.get(name))),
    ...tallyValues(segment),
  };
}
