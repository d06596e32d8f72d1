// Drawing what the model says. Names are always set as text, never as markup.

const QUOTED = 80; // Characters of a question.

export const element = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Show a message in the paragraph `id`, or hide the paragraph if there is none. */
export function say(id, message = "") {
  // A screen reader would read the same words out again.
  if (element(id).textContent !== message) element(id).textContent = message;
  element(id).hidden = !message;
}

export function showProgress({ arrived, size }) {
  // A compressed download is larger than the size that the server gives.
  if (arrived <= size) element("progress").value = arrived / size;
  else element("progress").removeAttribute("value");
  element("arrived").textContent = `${(arrived / 1e6).toFixed(1)} MB`;
}

/** Say something of the last press, just under the buttons. */
export function note(message = "") {
  element("note").textContent = message;
  if (message) element("feedback").scrollIntoView({ block: "nearest" });
}

/** Draw a question that has just come into hand. */
export function showQuestion({ item, concepts, text, answers, picked }, isAskedFor) {
  const [isTyped, select] = [answers.length > 0, element("concept")];
  select.value = picked;
  if (select.selectedIndex < 0) select.value = "";
  element("topic").textContent = concepts.join(", ");
  element("question").textContent =
    text || (item === null ? `Try any question on ${concepts.join(", ")}.` : `Try ${item}.`);
  for (const id of ["typed", "check", "unsure"]) element(id).hidden = !isTyped;
  for (const id of ["right", "wrong"]) element(id).hidden = isTyped;
  if (!isAskedFor) return;
  // The arrow keys go through the list of concepts, and must not lose it at each.
  if (document.activeElement !== select)
    element(isTyped ? "typed" : "question").focus({ preventScroll: true });
  element("asking").scrollIntoView({ block: "nearest" });
  element("question").scrollIntoView({ block: "nearest" });
}

/** Draw how far the question has got. Buttons are never disabled, so that each can say why not. */
export function showHand({ answers, typed, mark }, isSeen) {
  const isOff = { check: mark, next: !mark };
  for (const id of ["right", "wrong", "unsure"]) isOff[id] = mark || !isSeen;
  for (const id in isOff) element(id).setAttribute("aria-disabled", Boolean(isOff[id]));
  if (element("typed").value !== typed) element("typed").value = typed;
  element("typed").readOnly = Boolean(mark);
  element("mark").className = mark ?? "";
  element("mark").textContent =
    {
      right: answers.length ? "Right." : "Counted as right.",
      wrong: answers.length
        ? `${typed ? "Not quite. " : ""}The answer is ${answers[0]}`
        : "Counted as wrong.",
      elsewhere: "This question has been answered, perhaps in another tab.",
    }[mark] ?? "";
}

export function takenBack({ item, concepts, text }, correct, count) {
  const kind = { 0: "wrong answer", 1: "right answer", study: "study" }[correct];
  const letters = [...text];
  const quoted = letters.length > QUOTED ? `${letters.slice(0, QUOTED).join("")}…` : text;
  const question = text ? `to “${quoted}”` : item ? `to ${item}.` : `on ${concepts.join(", ")}.`;
  const several = count > 1 ? `${count} answers, as far as ` : "";
  return `Took back ${several}your ${kind ?? "partly right answer"} ${question}`;
}

export function show(seen, days, { concepts }) {
  const concept = concepts.find((name) => seen.outlook.has(name));
  element("figure").hidden = concept === undefined;
  if (concept !== undefined) {
    const { chance, low, high } = seen.outlook.get(concept);
    element("about").textContent = concept;
    element("chance").textContent = percent(chance);
    element("range").textContent = `${percent(low)} to ${percent(high)}`;
  }
  const standings = [...seen.outlook.values()];
  const due = standings.filter((each) => each.due).length;
  const soon = standings.filter((each) => !each.due && (each.reviewInDays ?? Infinity) <= 7).length;
  element("due").textContent = `${due} due now, and ${soon} more within a week.`;
  element("days").hidden = !seen.fades;
  element("fading").textContent = seen.fades
    ? "Drag to see them fade without practice. The pale bar is today."
    : "This model has not measured how fast things are forgotten, so nothing fades.";
  element("assumed").hidden = !standings.some(({ reviewBasis }) => reviewBasis === "assumed");
  element("count").textContent = seen.count;
  element("undo").disabled = !seen.count;
  element("values").textContent = seen.isTuned
    ? "The forecasts use your own values."
    : "The forecasts use the values that all learners share.";
  element("when").textContent = days ? `a lesson in ${counted(days, "day")}` : "your next lesson";
  element("bars").replaceChildren(
    ...[...seen.outlook].map(([name, now]) => bar(name, now, seen.later.get(name))),
  );
}

function bar(name, now, later) {
  const row = element("bar").content.cloneNode(true);
  row.querySelector(".name").textContent = name;
  row.querySelector(".status").textContent = status(now);
  row.querySelector(".status").classList.toggle("due", now.due);
  row.querySelector(".now").style.width = `${100 * now.chance}%`;
  row.querySelector(".later").style.width = `${100 * later}%`;
  row.querySelector(".share").textContent = percent(later);
  return row;
}

function status({ answers, stuck, due, reviewInDays: days, reviewBasis }) {
  if (!answers) return "Not practised yet";
  const basis = reviewBasis === "assumed" ? " (assumed)" : "";
  const later = days === 0 ? "Review later today" : `Review in ${counted(days, "day")}`;
  const review = due ? "Due now" : days === null ? "On track" : later + basis;
  return stuck ? `Often wrong lately${due || days !== null ? `. ${review}` : ""}` : review;
}
