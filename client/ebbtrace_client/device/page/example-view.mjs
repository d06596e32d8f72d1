// Drawing what the model says. Names are always set as text, never as markup.

export const element = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Show a message in the paragraph `id`, or hide the paragraph if there is none. */
export function say(id, message = "") {
  element(id).textContent = message;
  element(id).hidden = !message;
}

export function showProgress({ arrived, size }) {
  // A compressed download is larger than the size that the server gives.
  if (arrived <= size) element("progress").value = arrived / size;
  else element("progress").removeAttribute("value");
  element("arrived").textContent = `${(arrived / 1e6).toFixed(1)} MB`;
}

/** What is stuck or due comes first. With nothing due, it is time for a new concept. */
export function suggestion({ order, outlook }) {
  const first = (test) => order.find((name) => test(outlook.get(name)));
  return (
    first(({ stuck, review }) => stuck || review) ?? first(({ answers }) => !answers) ?? order[0]
  );
}

export function show(seen, days) {
  const { chance, low, high } = seen.outlook.get(element("concept").value);
  const next = suggestion(seen);
  element("next").textContent = next;
  element("why").textContent = status(seen.outlook.get(next));
  element("chance").textContent = percent(chance);
  element("range").textContent = `${percent(low)} to ${percent(high)}`;
  element("count").textContent = seen.count;
  element("undo").disabled = !seen.count;
  element("values").textContent = seen.isTuned
    ? "The forecasts use your own values."
    : "The forecasts use the values that all learners share.";
  element("when").textContent = days ? `in ${counted(days, "day")}` : "today";
  element("bars").replaceChildren(
    ...[...seen.outlook].map(([name, now]) => bar(name, now, seen.later.get(name))),
  );
}

function bar(name, now, later) {
  const row = element("bar").content.cloneNode(true);
  row.querySelector(".name").textContent = name;
  row.querySelector(".status").textContent = status(now);
  row.querySelector(".now").style.width = `${100 * now.chance}%`;
  row.querySelector(".later").style.width = `${100 * later}%`;
  row.querySelector(".share").textContent = percent(later);
  return row;
}

function status({ answers, stuck, review, reviewInDays: days, reviewOn }) {
  if (!answers) return "Not practised yet";
  if (stuck) return "Often wrong lately";
  if (days === null) return review ? "Needs more practice" : "On track";
  if (days === 0) return "Review today";
  const day = new Date(`${reviewOn}T12:00`).toLocaleDateString(undefined, {
    day: "numeric",
    month: "short",
  });
  return `Review by ${day}`;
}
