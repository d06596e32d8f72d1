// The table of every learner on every concept.

const ROWS = 40;
const PRINTED_COLUMNS = 8;
let page = 0;

/** Set each learner against the group on their own concepts, so that skipping a hard one is no gain. */
function overallKey() {
  const usual = view.byConcept.map((own) => total(own, "chance") / own.length);
  const lead = new Map(view.members.map((learner) => [learner, mean(practised(learner).map((e) => e.chance - usual[e.concept])) || 0]));
  return (learner) => lead.get(learner);
}

function conceptKey(concept) {
  return (learner) => {
    const { answers, chance } = estimate(learner, concept);
    return answers ? chance : hasMissed(learner, concept) ? -1 : 101;
  };
}

function ordered() {
  const order = byId("order").value;
  if (order === "name") return view.members;
  const key = order === "weakest" ? overallKey() : conceptKey(Number(order));
  const sorted = [...view.members].sort((a, b) => key(a) - key(b));
  // Whoever has missed work comes no later than the middle.
  const better = sorted.splice(Math.ceil(sorted.length / 2));
  const isAbsent = (learner) => (order === "weakest" ? missedCount(learner) > 0 : hasMissed(learner, Number(order)));
  return [...sorted, ...better.filter(isAbsent), ...better.filter((learner) => !isAbsent(learner))];
}

function heatCell(learner, concept) {
  const found = estimate(learner, concept);
  const attributes = { class: band(found), tabindex: -1, "data-column": concept };
  if (!found.answers) return html("td", attributes, hasMissed(learner, concept) ? "missed" : "·");
  return html("td", attributes, html("b", {}, `${percent(found)}${slips(found) ? "↓" : ""}`), " ", html("small", {}, tally(found)));
}

function heatTable(rows, columns) {
  const heading = (scope, name, ...notes) =>
    html("th", { scope }, html("bdi", {}, name), ...notes.flatMap((note) => [" ", html("small", { class: "under" }, note)]));
  const tops = columns.map((c) => heading("col", concepts[c], ...classFigures(view.byConcept[c])));
  const head = html("tr", {}, heading("col", "Learner"), ...tops);
  const body = rows.map((learner) => {
    const name = heading("row", learners[learner], ...(missedCount(learner) ? ["missed work"] : []));
    return html("tr", { "data-row": learner }, name, ...columns.map((c) => heatCell(learner, c)));
  });
  const attributes = { class: "heat", role: "grid", "aria-label": "Each learner's chance on each concept" };
  return html("table", attributes, html("thead", {}, head), html("tbody", {}, ...body));
}

const taught = () => conceptsByName.filter((concept) => view.byConcept[concept].length);

function drawHeat(wantedPage = 0) {
  const found = ordered();
  const lastPage = Math.ceil(found.length / ROWS) - 1;
  page = Math.min(Math.max(wantedPage, 0), lastPage);
  const shown = found.slice(page * ROWS, (page + 1) * ROWS);
  // The concept that sets the order comes first, so that it is in view.
  const first = Number(byId("order").value);
  byId("heat").replaceChildren(heatTable(shown, taught().sort((a, b) => (b === first) - (a === first))));
  byId("heat").querySelector("td")?.setAttribute("tabindex", 0);
  byId("shown").textContent = `Learners ${page * ROWS + 1} to ${page * ROWS + shown.length} of ${found.length}.`;
  // A disabled button would drop the keyboard's focus.
  byId("previous").ariaDisabled = page === 0;
  byId("next").ariaDisabled = page === lastPage;
  byId("next").parentElement.hidden = lastPage === 0;
}

/** Paper cannot scroll, so it gets every learner, in strips of a few concepts. */
function printedHeat() {
  const [rows, columns, strips] = [ordered(), taught(), []];
  const width = Math.ceil(columns.length / Math.ceil(columns.length / PRINTED_COLUMNS));
  while (columns.length) strips.push(heatTable(rows, columns.splice(0, width)));
  return strips;
}

function describeCell(event) {
  const cell = event.target.closest("td");
  if (!cell) return;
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
  if (event.key === "Enter") location.hash = addressOf(Number(row.dataset.row));
  else if (!(event.key in moves)) return;
  event.preventDefault();
  if (moves[event.key]?.matches("td")) enterCell(moves[event.key]);
}

function enterCell(cell, options) {
  byId("heat").querySelector("[tabindex='0']").tabIndex = -1;
  cell.tabIndex = 0;
  cell.focus(options);
}
