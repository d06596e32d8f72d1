// Who needs help, what to teach next, and what has changed. Every list names everyone.

const UNFOLDED_LEARNERS = 10;
const UNFOLDED_CONCEPTS = 6;
const NOTABLE_CHANGE = 10;

/** Show the first few rows. The rest are one click away, and are unfolded on paper. */
function folded(rows, count, noun) {
  const list = (some) => html("ol", { class: "entries" }, ...some);
  if (rows.length <= count + 1) return [list(rows)];
  const summary = html("summary", {}, counted(rows.length - count, `more ${noun}`));
  return [list(rows.slice(0, count)), html("details", {}, summary, list(rows.slice(count)))];
}

function drawStuck(estimates) {
  const rows = estimates
    .map((own) => own.filter((found) => found.stuck).sort((a, b) => a.chance - b.chance))
    .filter((own) => own.length)
    .sort((a, b) => b.length - a.length || a[0].chance - b[0].chance)
    .map((own) => {
      const chip = (found) =>
        html("span", { title: story(found) }, html("bdi", {}, concepts[found.concept]), " ", figure(found));
      const chips = (some) => html("p", { class: "chips" }, ...some.map(chip));
      const parts = [chips(own.slice(0, 1))];
      if (own.length > 1) parts.push(html("details", {}, html("summary", {}, `and ${own.length - 1} more`), chips(own.slice(1))));
      return html("li", { class: "person" }, link(own[0].learner), html("div", {}, ...parts));
    });
  byId("stuck-count").textContent = `${rows.length} of ${counted(estimates.length, "learner")}.`;
  byId("stuck-list").replaceChildren(...(rows.length ? folded(rows, UNFOLDED_LEARNERS, "learner") : [nothing("Nobody is stuck.")]));
}

const figure = (found) => html("small", {}, `${percent(found)} (${tally(found)})`);

function reviewRow({ concept, all, below, slipping }) {
  const width = (count) => `${(100 * count) / all.length}%`;
  const bar = svg(
    "svg",
    { class: "bar", "aria-hidden": true },
    svg("rect", { class: "slipping", width: width(below.length + slipping.length), height: "100%" }),
    svg("rect", { class: "behind", width: width(below.length), height: "100%" }),
  );
  const counts = [`${below.length} of ${all.length} below target`];
  if (slipping.length) counts.push(`${slipping.length} about to slip`);
  const names = [
    ...below.map((found) => link(found.learner, " ", figure(found))),
    ...slipping.map((found) => link(found.learner, " ", figure(found), html("small", {}, ` slips by ${data.days[found.review]}`))),
  ];
  const summary = html("summary", {}, html("b", {}, concepts[concept]), " ", html("span", { class: "quiet" }, counts.join(", ")), bar);
  return html("li", {}, html("details", {}, summary, html("p", { class: "chips" }, ...names)));
}

function drawReviews(byConcept) {
  const entries = byConcept
    .map((all, concept) => ({
      concept,
      all,
      below: all.filter((found) => found.due && !slips(found)).sort((a, b) => a.chance - b.chance),
      slipping: all.filter(slips).sort((a, b) => a.review - b.review),
    }))
    .filter(({ below, slipping }) => below.length + slipping.length)
    .sort((a, b) => b.below.length - a.below.length || b.slipping.length - a.slipping.length);
  const rows = entries.map(reviewRow);
  byId("review-list").replaceChildren(...(rows.length ? folded(rows, UNFOLDED_CONCEPTS, "concept") : [nothing("Nothing is due.")]));
}

function plainTable(headings, rows) {
  const head = html("tr", {}, ...headings.map((heading) => html("th", { scope: "col" }, heading)));
  const body = rows.map((cells) => html("tr", {}, ...cells.map((cell) => html("td", {}, cell))));
  return html("table", { class: "plain" }, html("thead", {}, head), html("tbody", {}, ...body));
}

function drawChanges(byConcept) {
  const rows = byConcept
    .map((all, concept) => ({ concept, all, both: all.filter((found) => found.before >= 0) }))
    .filter(({ all }) => all.length)
    .map(({ concept, all, both }) => ({
      name: concepts[concept],
      now: Math.round(mean(all.map((found) => found.chance))),
      change: both.length ? Math.round(mean(both.map((found) => found.chance - found.before))) : null,
    }))
    .filter(({ change }) => change !== 0)
    .sort((a, b) => Math.abs(b.change ?? 100) - Math.abs(a.change ?? 100))
    .map(({ name, now, change }) => [name, `${now}%`, change === null ? "new" : signed(change)]);
  const movers = (label, direction) => {
    const moved = (found) => direction * (found.chance - found.before);
    const all = byConcept.flat().filter((found) => found.before >= 0 && moved(found) >= NOTABLE_CHANGE);
    const names = all
      .sort((a, b) => moved(b) - moved(a))
      .map((found) => link(found.learner, html("small", {}, ` ${concepts[found.concept]} ${signed(found.chance - found.before)}`)));
    const summary = html("summary", {}, `${label} by ${NOTABLE_CHANGE} points or more: ${all.length}`);
    return all.length ? [html("details", {}, summary, html("p", { class: "chips" }, ...names))] : [];
  };
  const table = rows.length ? plainTable(["Concept", "Average now", "Change"], rows) : nothing("No average has moved.");
  byId("change-list")?.replaceChildren(table, ...movers("Fell", -1), ...movers("Rose", 1));
}

function drawHardest() {
  const rows = view.group.hardest.map(({ question, concepts: about, right, tried }) => [
    html("span", {}, question, html("small", { class: "under" }, about.join(", "))),
    `${right} of ${tried}`,
  ]);
  const otherwise = nothing("No question was missed by enough learners, or the log names none.");
  byId("hardest-list").replaceChildren(rows.length ? plainTable(["Question", "Right"], rows) : otherwise);
}

function drawLists() {
  const estimates = view.members.map(practised);
  const byConcept = concepts.map(() => []);
  for (const found of estimates.flat()) byConcept[found.concept].push(found);
  drawStuck(estimates);
  drawReviews(byConcept);
  drawChanges(byConcept);
  drawHardest();
}
