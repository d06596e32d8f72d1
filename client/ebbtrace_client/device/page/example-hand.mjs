// Keeping the question in hand, with what has been typed, through a reload or a newer bundle.
// Each tab keeps its own, and a new tab takes up the one that was last left unanswered.

import { FOLDER } from "./example-store.mjs";

const KEY = `ebbtrace-question:${FOLDER}`;
const isText = (value) => typeof value === "string";
const isTexts = (value) => Array.isArray(value) && value.every(isText);

/** Give the kept question, or null if there is none or it is damaged. */
export function keptHand() {
  const read = (storage) => ifAble(() => JSON.parse(window[storage].getItem(KEY)));
  return ["sessionStorage", "localStorage"].map(read).find(isHand) ?? null;
}

export function keepHand(hand) {
  const text = JSON.stringify(hand);
  ifAble(() => sessionStorage.setItem(KEY, text));
  ifAble(() => (hand.mark ? localStorage.removeItem(KEY) : localStorage.setItem(KEY, text)));
}

function isHand(hand) {
  const { id, item, concepts, text, answers, picked, typed, mark } = hand ?? {};
  return (
    [id, text, picked, typed].every(isText) &&
    [concepts, answers].every(isTexts) &&
    concepts.length > 0 &&
    (item === null || isText(item)) &&
    [null, "right", "wrong", "elsewhere"].includes(mark)
  );
}

// Where storage is blocked or full, saving the answer says so.
function ifAble(work) {
  try {
    return work();
  } catch {
    return null;
  }
}
