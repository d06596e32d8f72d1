// Who needs help, and who has missed work.

const UNFOLDED_LEARNERS = 8;
const UNFOLDED_CHIPS = 12;
const NAMED_GAPS = 3;

const weakestFirst = (own) => own.sort((a, b) => a.chance - b.chance);
const topicChip = (found) =>
  html("span", { class: band(found), title: story(found) }, topic(found.concept), ...figure(found));

function topicChips(own) {
  const all = weakestFirst(own).map(topicChip);
  if (all.length <= UNFOLDED_CHIPS) return [chips(all)];
  const rest = all.splice(UNFOLDED_CHIPS);
  return [chips(all), html("details", {}, html("summary", {}, `and ${rest.length} more`), chips(rest))];
}

function person(learner, note, ...parts) {
  const place = view.group.isOneClass ? [] : [html("small", {}, html("bdi", {}, data.classes[learner]))];
  return html("li", { class: "person" }, html("div", { class: "who" }, link(learner), ...place, html("span", {}, ...note)), html("div", {}, ...parts));
}

function whyListed({ marks, classmates, concept }) {
  const about = concept === null ? [] : [" on ", topic(concept)];
  return [`${marks}% right`, ...about, `, where classmates got about ${classmates}%`];
}

/** Say what a learner missed. Many concepts are only counted, unless `isWhole`. */
function gapsOf(learner, isWhole = false) {
  const gaps = view.group.missed[learner].map(({ day, concepts: about }) => {
    const many = `${day === null ? "" : "a quiz on "}${about.length} concepts`;
    const names = about.length > NAMED_GAPS && !isWhole ? [many] : joined(about.map(topic), ", ");
    return html("span", {}, ...names, day === null ? "" : ` (${data.days[day]})`);
  });
  return joined(gaps, "; ");
}

function drawHelp() {
  const { listed, unlisted, alone, members, missed } = view.group;
  const rows = listed.map((each) => {
    const gaps = missed[each.learner] ? [". Missed ", ...gapsOf(each.learner)] : [];
    return person(each.learner, [...whyListed(each), ...gaps], ...topicChips(practised(each.learner)));
  });
  const more = `${unlisted.length} more ${unlisted.length === 1 ? "is" : "are"} behind, but the list holds at most a fifth of a class.`;
  byId("help-count").textContent = `${rows.length} of ${counted(members.length, "learner")}.`;
  byId("help-list").replaceChildren(
    ...(rows.length ? folded(rows, UNFOLDED_LEARNERS, "learner") : [nothing("Nobody is behind their class by more than luck.")]),
    ...(unlisted.length ? [html("p", { class: "quiet" }, more)] : []),
  );
  byId("compared").hidden = alone.length === members.length;
}

function drawAlone() {
  const { alone, members } = view.group;
  const rows = alone
    .map((learner) => weakestFirst(practised(learner).filter((found) => found.stuck)))
    .filter((own) => own.length)
    .sort((a, b) => b.length - a.length || a[0].chance - b[0].chance)
    .map((own) => person(own[0].learner, [`stuck on ${counted(own.length, "concept")}`], ...topicChips(own)));
  byId("alone").hidden = !alone.length;
  byId("alone-count").textContent = alone.length === members.length ? "anyone" : counted(alone.length, "learner");
  byId("stuck-list").replaceChildren(...(rows.length ? folded(rows, UNFOLDED_LEARNERS, "learner") : [nothing("Nobody is stuck.")]));
}

function drawMissed() {
  const { missed } = view.group;
  const rows = view.members
    .filter((learner) => missed[learner])
    .sort((a, b) => missedCount(b) - missedCount(a))
    .map((learner) => person(learner, [], ...gapsOf(learner)));
  byId("missed").hidden = !rows.length;
  byId("missed-list").replaceChildren(...folded(rows, UNFOLDED_LEARNERS, "learner"));
}
