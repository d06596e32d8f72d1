// Finding a learner, moving about, and printing. The address says what is on show.

const MOST_FOUND = 12;
const UNACCENTED = { ø: "o", ł: "l", đ: "d", ð: "d", ß: "ss", æ: "ae", œ: "oe", ı: "i", þ: "th" };

/** Reduce a name to what someone would type: no case, accents or punctuation. */
const typed = (text) =>
  text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}\s]|ʼ/gu, "")
    .replace(/[øłđðßæœıþ]/g, (letter) => UNACCENTED[letter]);
const searchable = learners.map((name, learner) => typed(`${name} ${data.ids[learner]}`));

function matches() {
  const sought = typed(byId("find").value).trim();
  const words = sought.split(/\s+/);
  const isExact = (learner) => typed(learners[learner]) === sought;
  const found = sought ? byName.filter((learner) => words.every((word) => searchable[learner].includes(word))) : [];
  const inGroup = new Set(view.members);
  return found.filter((learner) => inGroup.has(learner)).sort((a, b) => isExact(b) - isExact(a));
}

function silentMatches() {
  const words = typed(byId("find").value).trim().split(/\s+/);
  const silent = [...document.querySelectorAll("#silent bdi")].map((name) => name.textContent);
  const found = silent.filter((name) => words.every((word) => typed(name).includes(word)));
  return found.length ? [`No answers yet from ${found.join("; ")}.`] : [];
}

function drawFound() {
  const found = matches();
  const more = found.length > MOST_FOUND ? [`and ${found.length - MOST_FOUND} more: type more of the name.`] : [];
  const otherwise = byId("find").value.trim() ? silentMatches() : [];
  if (byId("find").value.trim() && !found.length && !otherwise.length) otherwise.push("No learner has such a name.");
  byId("found").replaceChildren(...found.slice(0, MOST_FOUND).map((learner) => link(learner)), ...more, ...otherwise);
}

function drawGroup(group) {
  const inside = new Set(group.members);
  const [members, byConcept] = [byName.filter((each) => inside.has(each)), concepts.map(() => [])];
  for (const found of members.flatMap(practised)) byConcept[found.concept].push(found);
  Object.assign(view, { group, members, byConcept });
  byId("group").value = group.name;
  byId("covers").textContent = [group.name, counted(inside.size, "learner")].filter(Boolean).join(" · ");
  drawHelp();
  drawAlone();
  drawMissed();
  drawReviews(byConcept);
  drawChanges(byConcept);
  drawHardest();
  drawHeat();
}

const reloaded = stored();
let place = reloaded?.place;

function show() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const group = groups.find(({ name }) => name === asked.get("class")) ?? groups[0];
  const [wasClass, learner] = [view.group !== null && view.learner === null, data.ids.indexOf(asked.get("learner"))];
  if (wasClass) place = placeNow();
  view.learner = learner < 0 ? null : learner;
  if (group !== view.group) drawGroup(group);
  byId("find").value = "";
  drawFound();
  byId("class").hidden = view.learner !== null;
  byId("learner").hidden = view.learner === null;
  byId("print-slips").textContent = view.learner === null ? "Print a list for each learner" : "Print this learner's list";
  if (view.learner !== null) {
    drawLearner(view.learner);
    byId("back").href = addressOf(null);
    byId("learner").querySelector("h2").focus({ preventScroll: true });
    scrollTo(0, 0);
  } else if (!wasClass) {
    returnTo(place);
  }
}

let unfolded = [];
addEventListener("beforeprint", () => {
  byId("printed-heat").replaceChildren(...(view.learner === null ? printedHeat() : []));
  unfolded = document.querySelectorAll(":is(#help, #missed, #review, #changes) details:not([open])");
  for (const details of unfolded) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of unfolded) details.open = false;
  byId("slips").replaceChildren();
});

byId("print-slips").onclick = () => {
  byId("slips").replaceChildren(...(view.learner === null ? view.members : [view.learner]).map(slip));
  print();
};
byId("group").append(...groups.map(({ name }) => new Option(name || "Everyone", name)));
byId("group").parentElement.hidden = groups.length === 1;
byId("group").onchange = () => (location.hash = new URLSearchParams({ class: byId("group").value }));
byId("find").oninput = () => {
  // Another learner's details must not stay under the results.
  byId("learner").hidden = view.learner === null || byId("find").value !== "";
  drawFound();
};
byId("find").onkeydown = ({ key }) => {
  if (key === "Enter") byId("found").querySelector("a")?.click();
};
// A link to the learner who is open already changes no address, so nothing else would redraw.
byId("found").onclick = ({ target: clicked }) => {
  if (clicked.closest("a")?.hash === location.hash) show();
};
byId("order").append(...conceptsByName.map((c) => new Option(`Weakest on ${concepts[c]}`, c)));
byId("order").onchange = () => drawHeat();
byId("previous").onclick = () => drawHeat(page - 1);
byId("next").onclick = () => drawHeat(page + 1);
byId("heat").onkeydown = moveInHeat;
byId("heat").onclick = ({ target: clicked }) => {
  const row = clicked.closest("[data-row]");
  if (!row) return;
  enterCell(clicked.closest("td") ?? row.cells[1], { preventScroll: true });
  location.hash = addressOf(Number(row.dataset.row));
};
for (const type of ["focusin", "mouseover"]) byId("heat").addEventListener(type, describeCell);
history.scrollRestoration = "manual";
addEventListener("hashchange", show);
addEventListener("pagehide", () => store({ place: view.learner === null ? placeNow() : place, scrolled: scrollY }));
show();
if (reloaded) scrollTo(0, reloaded.scrolled);
