// Draws the heat map and one learner's curves. Names enter the page only as text nodes.

const ROWS = 40;
const PRINTED_COLUMNS = 16;
const WEAKEST = 8;
const WEEK = 7;

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { learners, concepts, target, pastPoints, daysAhead } = data;
const stuckBelow = Number(byId("heat").dataset.stuck);
const tables = {};
for (const [name, text] of Object.entries(data.tables)) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length).map((_, at) => letters.charCodeAt(at));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  tables[name] = new Int16Array(await new Response(stream).arrayBuffer());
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

function estimate(learner, concept) {
  const at = learner * concepts.length + concept;
  const { chance, answers, tentative, review } = tables;
  return { concept, chance: chance[at], answers: answers[at], tentative: tentative[at], review: review[at] };
}
const practised = (learner) => concepts.map((_, c) => estimate(learner, c)).filter((e) => e.answers);

function band({ chance, answers }) {
  if (!answers) return "unpractised";
  if (chance < stuckBelow) return "stuck";
  if (chance < target) return "below";
  return chance < (target + 100) / 2 ? "met" : "strong";
}

function story({ chance, answers, review }) {
  if (!answers) return "not practised";
  const due = review < 0 ? "" : chance < target ? ", review now" : `, review by ${data.days[review]}`;
  return counted(answers, "answer") + due;
}

// The heat map

const { compare } = new Intl.Collator(undefined, { numeric: true });
const alphabetical = (names) => [...names.keys()].sort((a, b) => compare(names[a], names[b]));
const byName = alphabetical(learners);
const conceptsByName = alphabetical(concepts);
const overall = learners.map((_, learner) => mean(practised(learner).map((e) => e.chance)));
let page = 0;
let shown = [];

function ordered() {
  const order = byId("order").value;
  const sought = byId("find").value.trim().toLowerCase();
  const found = byName.filter((learner) => learners[learner].toLowerCase().includes(sought));
  if (order === "name") return found;
  const key = (learner) => {
    if (order === "weakest") return overall[learner];
    const { answers, chance } = estimate(learner, Number(order));
    return answers ? chance : 101;
  };
  return found.sort((a, b) => key(a) - key(b));
}

function heatCell(learner, concept) {
  const found = estimate(learner, concept);
  const slips = found.chance >= target && found.review >= 0 && found.review <= WEEK;
  const text = found.answers ? `${found.chance}${found.tentative ? "?" : ""}${slips ? "↓" : ""}` : "·";
  return html("td", { class: band(found), tabindex: -1, "data-column": concept }, text);
}

function heatTable(columns) {
  const heading = (scope, name) => html("th", { scope, title: name }, html("span", {}, name));
  const head = html("tr", {}, heading("col", "Learner"), ...columns.map((c) => heading("col", concepts[c])));
  const rows = shown.map((learner) =>
    html("tr", { "data-row": learner }, heading("row", learners[learner]), ...columns.map((c) => heatCell(learner, c))),
  );
  const attributes = { class: concepts.length > 10 ? "heat wide" : "heat", role: "grid", "aria-label": "Chance, in percent" };
  return html("table", attributes, html("thead", {}, head), html("tbody", {}, ...rows));
}

function drawHeat(wantedPage = 0) {
  const found = ordered();
  const lastPage = Math.max(Math.ceil(found.length / ROWS) - 1, 0);
  page = Math.min(Math.max(wantedPage, 0), lastPage);
  shown = found.slice(page * ROWS, (page + 1) * ROWS);
  // The concept that sets the order comes first, so that it is in view.
  const first = Number(byId("order").value);
  byId("heat").replaceChildren(heatTable([...conceptsByName].sort((a, b) => (b === first) - (a === first))));
  byId("heat").querySelector("td")?.setAttribute("tabindex", 0);
  byId("shown").textContent = shown.length
    ? `Learners ${page * ROWS + 1} to ${page * ROWS + shown.length} of ${found.length}.`
    : "No learner has such a name.";
  // A disabled button would drop the keyboard's focus.
  byId("previous").ariaDisabled = page === 0;
  byId("next").ariaDisabled = page === lastPage;
  byId("next").parentElement.hidden = lastPage === 0;
}

function describeCell({ target: cell }) {
  if (!cell.matches("td")) return;
  const [learner, concept] = [cell.parentElement.dataset.row, cell.dataset.column].map(Number);
  cell.title = `${learners[learner]}, ${concepts[concept]}: ${story(estimate(learner, concept))}.`;
  byId("cell").textContent = cell.title;
}

function moveInHeat(event) {
  const cell = event.target;
  if (!cell.matches("td")) return;
  const row = cell.parentElement;
  const moves = {
    ArrowLeft: cell.previousElementSibling,
    ArrowRight: cell.nextElementSibling,
    ArrowUp: row.previousElementSibling?.cells[cell.cellIndex],
    ArrowDown: row.nextElementSibling?.cells[cell.cellIndex],
    Home: row.cells[1],
    End: row.lastElementChild,
  };
  if (event.key === "Enter") openLearner(row.dataset.row);
  else if (!(event.key in moves)) return;
  event.preventDefault();
  if (moves[event.key]?.matches("td")) {
    byId("heat").querySelector("[tabindex='0']").tabIndex = -1;
    moves[event.key].tabIndex = 0;
    moves[event.key].focus();
  }
}

// One learner

const firstCurve = [0];
for (const learner of learners.keys()) firstCurve.push(firstCurve[learner] + practised(learner).length);

function chart(learner, curve) {
  const points = pastPoints + daysAhead.length;
  let total = 0;
  const chances = Array.from(tables.steps.subarray(curve * points, (curve + 1) * points), (step) => (total += step));
  const span = data.spans[learner];
  const whole = span + (daysAhead.at(-1) ?? 0);
  // The weeks ahead keep a readable width, however long the past is.
  const now = 30 + 204 * (daysAhead.length ? Math.min(Math.max(span / whole, 0.5), 0.85) : 1);
  const x = (point) =>
    point < pastPoints
      ? 30 + ((now - 30) * point) / (pastPoints - 1)
      : now + ((234 - now) * daysAhead[point - pastPoints]) / daysAhead.at(-1);
  const y = (chance) => 86 - 0.8 * chance;
  const places = chances.map((chance, point) => [x(point), y(chance)]);
  const label = (left, top, anchor, text) => svg("text", { x: left, y: top, "text-anchor": anchor }, text);
  const [start, end] = data.timed ? [data.days[data.starts[learner]], "now"] : ["start", `answer ${span}`];
  return svg(
    "svg",
    { viewBox: "0 0 240 104", role: "img", "aria-label": `From ${chances[0]}% to ${chances[pastPoints - 1]}%` },
    svg("path", { class: "grid", d: `M30 6H234M30 86H234M${now} 6V86` }),
    svg("path", { class: "target", d: `M30 ${y(target)}H234` }),
    svg("polyline", { class: "curve", points: places.slice(0, pastPoints) }),
    svg("polyline", { class: "curve ahead", points: places.slice(pastPoints - 1) }),
    ...places
      .filter((_, point) => point < pastPoints && tables.practised[curve * pastPoints + point])
      .map(([cx, cy]) => svg("circle", { cx, cy, r: 2.8 })),
    label(26, y(target) + 4, "end", `${Math.round(target)}%`),
    label(26, 88, "end", "0"),
    label(30, 100, "start", start),
    label(now, 100, daysAhead.length ? "middle" : "end", end),
  );
}

function drawLearner() {
  const learner = Number(byId("who").value);
  const all = practised(learner).map((found, place) => ({ ...found, curve: firstCurve[learner] + place }));
  all.sort((a, b) => a.chance - b.chance);
  byId("name").textContent = learners[learner];
  byId("every-label").hidden = all.length <= WEAKEST;
  const helpful = data.helpful[learner].flatMap((concept, place) => [
    place ? ", then " : "",
    html("b", {}, concepts[concept]),
  ]);
  byId("helpful").replaceChildren(...helpful);
  const figures = all.slice(0, byId("every").checked ? all.length : WEAKEST).map((found) => {
    const chance = html("b", { class: band(found) }, `${found.chance}%${found.tentative ? "?" : ""}`);
    const line = html("div", { class: "line" }, html("h3", {}, concepts[found.concept]), chance);
    return html("figure", {}, html("figcaption", {}, line, html("small", {}, story(found))), chart(learner, found.curve));
  });
  byId("curves").replaceChildren(...figures);
}

function openLearner(learner) {
  byId("who").value = learner;
  drawLearner();
  byId("learner").scrollIntoView();
  byId("who").focus({ preventScroll: true });
}

function openConcept(name) {
  byId("order").value = concepts.indexOf(name);
  byId("find").value = "";
  drawHeat();
  byId("map").scrollIntoView();
  byId("order").focus({ preventScroll: true });
}

// Paper cannot scroll or unfold, so the heat map is cut into strips and the lists are opened.

let folded = [];
addEventListener("beforeprint", () => {
  const columns = conceptsByName.filter((c) => shown.some((learner) => estimate(learner, c).answers));
  const width = Math.ceil(columns.length / Math.ceil(columns.length / PRINTED_COLUMNS));
  byId("printed-heat").replaceChildren();
  while (columns.length) byId("printed-heat").append(heatTable(columns.splice(0, width)));
  folded = document.querySelectorAll(":is(#stuck, #review) details:not([open])");
  for (const details of folded) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of folded) details.open = false;
});

byId("order").append(...conceptsByName.map((c) => new Option(`Weakest on ${concepts[c]}`, c)));
for (const learner of byName) byId("who").append(new Option(learners[learner], learner));
byId("find").oninput = byId("order").onchange = () => drawHeat();
byId("previous").onclick = () => drawHeat(page - 1);
byId("next").onclick = () => drawHeat(page + 1);
byId("who").onchange = byId("every").onchange = drawLearner;
byId("heat").onkeydown = moveInHeat;
for (const type of ["focusin", "mouseover"]) byId("heat").addEventListener(type, describeCell);
addEventListener("click", (event) => {
  const chosen = event.target.closest("[data-learner], [data-row], [data-concept]")?.dataset;
  if (!chosen) return;
  event.preventDefault();
  if (chosen.concept === undefined) openLearner(chosen.learner ?? chosen.row);
  else openConcept(chosen.concept);
});
drawHeat();
byId("who").value = shown[0];
drawLearner();
