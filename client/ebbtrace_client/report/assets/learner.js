// One learner's short list, curves and dated marks, and the slips that are handed out.

const MOST_ON_A_SLIP = 4;

const firstVisit = [0];
for (const count of tables.visits) firstVisit.push(firstVisit.at(-1) + count);

function visitsOf({ pair, concept }) {
  return Array.from({ length: tables.visits[pair] }, (_, place) => {
    const at = firstVisit[pair] + place;
    return { concept, day: tables.visitDay[at], answers: tables.visitAnswers[at], tenthsRight: tables.visitTenthsRight[at] };
  });
}

/** One sitting makes no curve, unless it has had days in which to fade. */
function hasCourse({ pair, answers }) {
  if (!data.timed) return answers > 1;
  return tables.visits[pair] > 1 || (daysAhead.length > 0 && tables.visitDay[firstVisit[pair]] < 0);
}

function chart(learner, curve) {
  const points = pastPoints + daysAhead.length;
  let level = 0;
  const chances = Array.from(tables.steps.subarray(curve * points, (curve + 1) * points), (step) => (level += step));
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

function datedMarks(all) {
  const byDay = new Map();
  for (const visit of all.flatMap(visitsOf).sort((a, b) => b.day - a.day || compare(concepts[a.concept], concepts[b.concept]))) {
    if (!byDay.has(visit.day)) byDay.set(visit.day, []);
    byDay.get(visit.day).push(html("span", {}, topic(visit.concept), `: ${visit.tenthsRight / 10} of ${visit.answers}`));
  }
  return plainTable(["Day", "Right answers"], [...byDay].map(([day, marks]) => [data.days[day], chips(marks)]));
}

function notesOn(learner) {
  const listed = view.group.listed.find((each) => each.learner === learner);
  const notes = [];
  if (listed) notes.push(["On the help list: ", ...whyListed(listed), "."]);
  if (view.group.unlisted.includes(learner)) notes.push(["Behind their class, though others are further behind."]);
  if (missedCount(learner)) notes.push(["Missed ", ...gapsOf(learner, true), "."]);
  return notes.map((note) => html("p", {}, ...note));
}

function drawLearner(learner) {
  const all = practised(learner);
  byId("name").textContent = learners[learner];
  byId("own-class").textContent = data.classes[learner];
  byId("notes").replaceChildren(...notesOn(learner));
  byId("marks")?.replaceChildren(datedMarks(all));
  const advice = data.next[learner].map((concept) => {
    const found = estimate(learner, concept);
    const why = found.stuck ? "stuck" : slips(found) ? "about to slip" : found.due ? "below target" : "on target";
    return html("li", {}, html("b", {}, concepts[concept]), ` (${why})`);
  });
  byId("advice").replaceChildren(...advice);
  const figures = weakestFirst(all).map((found) => {
    const line = html("div", { class: "line" }, html("h3", {}, concepts[found.concept]), html("b", { class: band(found) }, percent(found)));
    const caption = html("figcaption", {}, line, html("small", {}, story(found)));
    return html("figure", {}, caption, hasCourse(found) ? chart(learner, found.pair) : "");
  });
  byId("curves").replaceChildren(...figures);
  byId("key").hidden = !all.some(hasCourse);
}

/** A slip is for the learner's own eyes, so it has no forecast, no label and nobody else's name. */
function slip(learner) {
  const tasks = data.next[learner].slice(0, MOST_ON_A_SLIP).map((concept) => {
    const { tenthsRight, answers } = estimate(learner, concept);
    return html("li", {}, html("b", {}, concepts[concept]), ` (${tenthsRight / 10} of ${answers} right so far)`);
  });
  const heading = html("h2", {}, html("bdi", {}, learners[learner]));
  return html("article", {}, heading, html("p", {}, "Practise these next:"), html("ol", {}, ...tasks));
}
