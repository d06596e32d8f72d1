// What has changed since the page that the teacher got last week.

const NOTABLE_AVERAGE = 5;
const NOTABLE_CHANGE = 10;

const named = (label, links) => (links.length ? [html("h3", {}, label), chips(links)] : []);

function joinedAndLeft() {
  const { listed, listedBefore, unlisted } = view.group;
  const now = listed.map(({ learner }) => learner);
  const came = now.filter((learner) => !listedBefore.includes(learner)).map((learner) => link(learner));
  const left = listedBefore
    .filter((learner) => !now.includes(learner))
    .map((learner) => link(learner, unlisted.includes(learner) ? html("small", {}, ": still behind, but others are further") : ""));
  if (!came.length && !left.length) return [html("p", {}, "Nobody has joined or left the help list.")];
  return [...named("Joined the help list", came), ...named("Left the help list", left)];
}

const marksSince = (active) =>
  html("span", {}, `${share(active, "newTenthsRight", "newAnswers")}% right`, html("small", { class: "under" }, counted(active.length, "learner")));

function movedConcepts(byConcept) {
  const all = byConcept
    .map((own, concept) => ({ concept, own, earlier: own.filter((found) => found.before >= 0) }))
    .filter(({ own }) => own.length)
    .map(({ concept, own, earlier }) => {
      const [now, then] = [average(own, "chance"), earlier.length ? average(earlier, "before") : null];
      const active = own.filter((found) => found.newAnswers);
      const marks = active.length ? marksSince(active) : "no answers";
      return { concept, marks, now, then, size: then === null ? 101 : Math.abs(now - then) };
    });
  const rows = all
    .filter(({ size }) => size >= NOTABLE_AVERAGE)
    .sort((a, b) => b.size - a.size)
    .map(({ concept, marks, now, then }) => [topic(concept), marks, then === null ? "new" : `${then}%`, `${now}%`]);
  const steady = html("p", { class: "quiet" }, `No ${rows.length ? "other " : ""}concept's mean chance moved by ${NOTABLE_AVERAGE} points or more.`);
  return [
    ...(rows.length ? [plainTable(["Concept", "Marks since", "Chance then", "Chance now"], rows)] : []),
    ...(rows.length < all.length ? [steady] : []),
  ];
}

/** Without new answers, only forgetting is news. Any other move is the estimate settling. */
function movers(estimates, label, direction) {
  const moved = (found) => direction * (found.chance - found.before);
  const fades = direction < 0 && daysAhead.length > 0;
  const names = estimates
    .filter((found) => found.before >= 0 && moved(found) >= NOTABLE_CHANGE && (found.newAnswers || fades))
    .sort((a, b) => moved(b) - moved(a))
    .map((found) => link(found.learner, html("small", {}, " · ", topic(found.concept), `: ${found.before}% to ${found.chance}%`)));
  const summary = html("summary", {}, `${label} by ${NOTABLE_CHANGE} points or more: ${names.length}`);
  return names.length ? [html("details", {}, summary, chips(names))] : [];
}

function drawChanges(byConcept) {
  if (!data.timed) return;
  if (data.lastWeek === null) return byId("change-list").replaceChildren(nothing("There is no earlier week to compare with yet."));
  const estimates = byConcept.flat();
  byId("change-list").replaceChildren(
    html("p", { class: "quiet" }, `Compared with the page of ${data.days[data.lastWeek]}.`),
    ...joinedAndLeft(),
    ...movedConcepts(byConcept),
    ...movers(estimates, "Fell", -1),
    ...movers(estimates, "Rose", 1),
  );
}
