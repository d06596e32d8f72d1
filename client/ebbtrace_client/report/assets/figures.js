// The page's data, and how a figure is put into words. Names enter the page only as text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { learners, concepts, groups, target, stuckBelow, pastPoints, daysAhead } = data;
const tables = {};
for (const [name, [width, text]] of Object.entries(data.tables)) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length).map((_, at) => letters.charCodeAt(at));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  tables[name] = new { 1: Int8Array, 2: Int16Array, 4: Int32Array }[width](await new Response(stream).arrayBuffer());
}

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const joined = (parts, between) => parts.flatMap((part, at) => (at ? [between, part] : [part]));
const total = (estimates, name) => estimates.reduce((sum, found) => sum + found[name], 0);
const average = (estimates, name) => Math.round(total(estimates, name) / estimates.length);
const share = (estimates, tenths, answers) => Math.round((10 * total(estimates, tenths)) / total(estimates, answers));

const { compare } = new Intl.Collator(undefined, { numeric: true });
const alphabetical = (names) => [...names.keys()].sort((a, b) => compare(names[a], names[b]));
const byName = alphabetical(learners);
const conceptsByName = alphabetical(concepts);

/** What is on show: a group, its learners by name, their figures by concept, and the learner who is open. */
const view = { group: null, members: byName, byConcept: [], learner: null };

const FIGURES = ["chance", "low", "high", "answers", "tenthsRight", "before", "newAnswers", "newTenthsRight", "tentative", "stuck", "due", "review"];

function estimateOf(learner, pair) {
  const found = { learner, pair, concept: tables.concept[pair] };
  for (const name of FIGURES) found[name] = tables[name][pair];
  return found;
}
const conceptsOf = (learner) => tables.concept.subarray(tables.firstPair[learner], tables.firstPair[learner + 1]);
const practised = (learner) => Array.from(conceptsOf(learner), (_, place) => estimateOf(learner, tables.firstPair[learner] + place));

function estimate(learner, concept) {
  const place = conceptsOf(learner).indexOf(concept);
  return place < 0 ? { learner, concept, answers: 0 } : estimateOf(learner, tables.firstPair[learner] + place);
}

function band({ chance, answers }) {
  if (!answers) return "unpractised";
  if (chance < stuckBelow) return "low";
  if (chance < target) return "below";
  return chance < (target + 100) / 2 ? "met" : "strong";
}

const percent = ({ chance, tentative }) => `${chance}%${tentative ? "?" : ""}`;
const tally = ({ tenthsRight, answers }) => `${tenthsRight / 10}/${answers}`;
const slips = ({ due, chance }) => due && chance >= target;
const classFigures = (own) => [`marks ${share(own, "tenthsRight", "answers")}%`, `chance ${average(own, "chance")}%`];
const missedCount = (learner) => view.group.missed[learner]?.length ?? 0;
const hasMissed = (learner, concept) => view.group.missed[learner]?.some((gap) => gap.concepts.includes(concept)) ?? false;

function story(found) {
  const { chance, low, high, before, answers, tenthsRight, stuck, review } = found;
  if (!answers) return hasMissed(found.learner, found.concept) ? "missed" : "not practised";
  const parts = [`${tenthsRight / 10} of ${answers} right`, `likely ${low} to ${high}%`];
  if (before >= 0) parts.push(`was ${before}% on ${data.days[data.lastWeek]}`);
  if (stuck) parts.push("stuck");
  else if (review >= 0) parts.push(chance < target ? "review now" : `review by ${data.days[review]}`);
  return parts.join(", ");
}

/** The address of a learner, within the group that is on show. */
function addressOf(learner) {
  const parts = new URLSearchParams();
  if (view.group.name) parts.set("class", view.group.name);
  if (learner !== null) parts.set("learner", data.ids[learner]);
  return `#${parts}`;
}

const link = (learner, ...children) =>
  html("a", { href: addressOf(learner) }, html("bdi", {}, learners[learner]), ...children);
const topic = (concept) => html("bdi", { class: "topic" }, concepts[concept]);
/** The colon keeps a name that ends in a digit apart from the figures. */
const figure = (found) => [": ", html("small", {}, `${percent(found)} (${tally(found)})${found.stuck ? " stuck" : ""}`)];
function chips(all) {
  const list = html("p", { class: "chips" });
  // A school's list can be longer than a call may have arguments.
  for (const chip of all) list.append(chip);
  return list;
}
const nothing = (text) => html("p", { class: "empty" }, text);
