// The questions that a tutor may choose from, laid out for the graph `choice`.

import { checkedQuestion } from "./arguments.mjs";
import { InputError } from "./sealing.mjs";
import { floats, integers } from "./tensors.mjs";

const ADVICE = 'Give the questions as names, or as pairs: [["q17", ["fractions"]]].';
const PLENTY = 1000;
const wholeCourses = new WeakMap();

/** Check what an app passed in. */
export function poolOf(bundle, questions) {
  if (typeof questions === "string" || !questions[Symbol.iterator]) throw new InputError(ADVICE);
  const pairs = Array.from(questions, (each) => {
    if (Array.isArray(each) && each.length === 2) return each;
    if (typeof each !== "string") throw new InputError(ADVICE);
    const concepts = bundle.questions.get(bundle.itemNamed(each));
    if (!concepts) throw new InputError(`The bundle has no question "${each}". ${ADVICE}`);
    return [each, concepts];
  });
  if (!pairs.length) throw new InputError(`There is no question to choose from. ${ADVICE}`);
  return laidOut(bundle, pairs);
}

/** Give the bundle's questions or, if it has none, an unnamed one on each concept. */
export function wholeCourse(bundle) {
  if (!wholeCourses.has(bundle)) {
    const unnamed = [...bundle.prerequisites.keys()].map((name) => [null, [name]]);
    wholeCourses.set(bundle, laidOut(bundle, bundle.questions.size ? bundle.questions : unnamed));
  }
  return wholeCourses.get(bundle);
}

function laidOut(bundle, pairs) {
  const [groups, numbers, members] = [new Map(), new Map(), []];
  const numbered = (map, key) => map.get(key) ?? map.set(key, map.size).get(key);
  const questions = Array.from(pairs, (pair) => checkedQuestion(...pair));
  const group = questions.map(({ concepts }) => {
    const number = numbered(groups, concepts.join("\0"));
    members[number] ??= concepts.map((name) => numbered(numbers, bundle.conceptNamed(name)));
    return number;
  });
  const width = members.reduce((most, row) => Math.max(most, row.length), 0);
  const filled = members.flatMap((row) => [...row, ...Array(width - row.length).fill(row[0])]);
  const items = questions.map(({ item }) => item && bundle.itemNamed(item));
  const supply = Array(numbers.size).fill(0);
  // A question without a name stands for any number of them.
  items.forEach((item, n) => members[group[n]].forEach((at) => (supply[at] += item ? 1 : PLENTY)));
  const values = {
    supply: floats(supply),
    group: integers(group),
    members: { ...integers(filled), dims: [members.length, width] },
    item: bundle.itemValues(items),
    ...prerequisites(bundle, numbers),
  };
  return { questions, items, concepts: [...numbers.keys()], values };
}

// A prerequisite that has no question here cannot be learnt, so its own stand in for it.
function prerequisites(bundle, numbers) {
  const [nearest, later, earlier] = [new Map(), [], []];
  for (const [name, before] of bundle.prerequisites) {
    const needed = [...new Set(before.flatMap((each) => nearest.get(each)))];
    needed.sort((one, other) => one - other);
    nearest.set(name, numbers.has(name) ? [numbers.get(name)] : needed);
    for (const number of numbers.has(name) ? needed : []) {
      later.push(numbers.get(name));
      earlier.push(number);
    }
  }
  return { later: integers(later), earlier: integers(earlier) };
}
