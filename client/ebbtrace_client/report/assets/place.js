// The reader's place in the class's view, which a visit to a learner or a reload must not lose.

const STORED_AS = `ebbtrace ${location.pathname}`;
const folds = () => [...document.querySelectorAll("#class details")];
const stops = () => [...document.querySelectorAll("header :is(select, input, button), #class :is(a, summary, select, button, #heat td)")];

// Following a link takes the focus from it before the page hears of the new address.
let lastFocused = null;
addEventListener("focusin", ({ target: focused }) => {
  if (!focused.closest("#found, #learner")) lastFocused = focused;
});

/** A place is kept as positions alone, so that the browser stores nothing about a learner. */
function placeNow() {
  return {
    group: groups.indexOf(view.group),
    order: byId("order").value,
    page,
    open: folds().map((details) => details.open),
    focused: stops().indexOf(lastFocused),
    inHeat: [byId("heat").scrollLeft, byId("heat").scrollTop],
    scrolled: scrollY,
  };
}

function returnTo(place) {
  if (place?.group !== groups.indexOf(view.group)) return scrollTo(0, 0);
  byId("order").value = place.order;
  // The file may have been made anew, without that concept.
  byId("order").value ||= "weakest";
  drawHeat(place.page);
  folds().forEach((details, at) => (details.open = place.open[at]));
  const focused = stops()[place.focused];
  if (focused?.matches("td")) enterCell(focused);
  else focused?.focus({ preventScroll: true });
  byId("heat").scrollTo(...place.inHeat);
  scrollTo(0, place.scrolled);
}

/** A browser may refuse storage to a local file. Then a reload only loses the place. */
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

const store = (kept) => withStorage((storage) => storage.setItem(STORED_AS, JSON.stringify(kept)));

function stored() {
  const isReturn = performance.getEntriesByType("navigation")[0]?.type !== "navigate";
  return isReturn ? withStorage((storage) => JSON.parse(storage.getItem(STORED_AS))) : null;
}
