// The correction's counters as rows of one table, which graphs take a segment at a time.

import { segments } from "./history.mjs";
import { floats, integers, rowsOf, stacked } from "./tensors.mjs";

const [NO_ROW, LEARNER_ROW] = [0, 1];

// Give each answer's `rows` of counters, for the learner, the item and each concept, and how long
// each was `idle` up to the answer before.
export function tallied(answers, gaps, places) {
  // A learner's places may skip the spare one.
  const [itemRows, lastUsed, firstItemRow] = [new Map(), new Map(), 2 + places.size + 1];
  let reading = 0;
  return answers.map(({ item, concepts }, turn) => {
    const itemRow = item === null ? NO_ROW : firstItemRow + numberIn(itemRows, item);
    const rows = [LEARNER_ROW, itemRow, ...concepts.map((name) => 2 + places.get(name))];
    const idle = rows.map((row) => reading - (lastUsed.get(row) ?? reading));
    reading += gaps[turn];
    for (const row of rows) lastUsed.set(row, reading);
    return { rows, idle };
  });
}

export function tallyValues(segment) {
  const dims = [segment.length, Math.max(...segment.map(({ rows }) => rows.length))];
  const [own, idle] = [0, 0].map(() => new Array(dims[0] * dims[1]).fill(0));
  const used = new Map([[NO_ROW, 0]]);
  segment.forEach((each, turn) => {
    each.rows.forEach((row, slot) => {
      own[turn * dims[1] + slot] = numberIn(used, row);
      idle[turn * dims[1] + slot] = each.idle[slot];
    });
  });
  return {
    used: integers([...used.keys()]),
    own: { ...integers(own), dims },
    idle: { ...floats(idle), dims },
  };
}

// Give the correction's output for each answer.
export async function networkOutputs(history, shared, width) {
  const each = tallied(history.answers, history.gaps, history.places);
  const [table, unused, outputs] = [new Map(), new Float32Array(width), []];
  for (const segment of segments(history.answers.length)) {
    const values = await history.inputs(segment, shared);
    Object.assign(values, tallyValues(each.slice(...segment)), { waited: values.gap });
    const inUse = stacked([...values.used.data].map((row) => table.get(row) ?? unused));
    values.in_use = { ...inUse, dims: [1, ...inUse.dims] };
    Object.assign(values, await history.bundle.run("count", values));
    rowsOf(values.next_in_use).forEach((row, n) => table.set(values.used.data[n], row));
    outputs.push(...(await history.bundle.run("network", values)).network.data);
  }
  return outputs;
}

// Number the keys in the order in which they come.
function numberIn(numbers, key) {
  if (!numbers.has(key)) numbers.set(key, numbers.size);
  return numbers.get(key);
}
