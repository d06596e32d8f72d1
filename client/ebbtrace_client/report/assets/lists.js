// What to teach next and the hardest questions, and how a list or a table is laid out.

const UNFOLDED_CONCEPTS = 6;

/** Show the first few rows. The rest are one click away, and are unfolded on paper. */
function folded(rows, count, noun) {
  const list = (some) => html("ol", { class: "entries" }, ...some);
  if (rows.length <= count + 1) return [list(rows)];
  const summary = html("summary", {}, counted(rows.length - count, `more ${noun}`));
  return [list(rows.slice(0, count)), html("details", {}, summary, list(rows.slice(count)))];
}

function failedBy(concept) {
  const classes = view.group.failed[concept];
  if (!classes) return [];
  const names = joined(classes.map((name) => html("bdi", {}, name || "those with no class")), "; ");
  return [html("strong", { class: "under" }, "Most of ", ...(view.group.isOneClass ? ["the class"] : names), " got under half.")];
}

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
    ...below.map((found) => link(found.learner, ...figure(found))),
    ...slipping.map((found) => link(found.learner, ...figure(found), html("small", {}, ` slips by ${data.days[found.review]}`))),
  ];
  const figures = html("span", { class: "quiet" }, `${classFigures(all).join(", ")} · ${counts.join(", ")}`);
  const summary = html("summary", {}, html("b", {}, topic(concept)), ": ", figures, ...failedBy(concept), bar);
  return html("li", {}, html("details", {}, summary, chips(names)));
}

function drawReviews(byConcept) {
  const entries = byConcept
    .map((all, concept) => ({
      concept,
      all,
      failed: view.group.failed[concept]?.length ?? 0,
      below: all.filter((found) => found.due && !slips(found)).sort((a, b) => a.chance - b.chance),
      slipping: all.filter(slips).sort((a, b) => a.review - b.review),
    }))
    .filter(({ failed, below, slipping }) => failed + below.length + slipping.length)
    .sort((a, b) => b.failed - a.failed || b.below.length - a.below.length || b.slipping.length - a.slipping.length);
  const rows = entries.map(reviewRow);
  byId("review-list").replaceChildren(...(rows.length ? folded(rows, UNFOLDED_CONCEPTS, "concept") : [nothing("Nothing is due.")]));
}

function plainTable(headings, rows) {
  const head = html("tr", {}, ...headings.map((heading) => html("th", { scope: "col" }, heading)));
  const body = rows.map((cells) => html("tr", {}, ...cells.map((cell) => html("td", {}, cell))));
  return html("table", { class: "plain" }, html("thead", {}, head), html("tbody", {}, ...body));
}

function drawHardest() {
  const rows = view.group.hardest.map(({ question, concepts: about, right, tried }) => [
    html("span", {}, question, html("small", { class: "under" }, about.join(", "))),
    `${right} of ${tried}`,
  ]);
  const otherwise = nothing("No question was missed by enough learners, or the log names none.");
  byId("hardest-list").replaceChildren(rows.length ? plainTable(["Question", "Right"], rows) : otherwise);
}
