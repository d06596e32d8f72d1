// Asking a question, and taking its answer. An answer names the question that was on the screen,
// and that question stays until the learner asks for another.

import { keepHand, keptHand } from "./example-hand.mjs";
import { isRight } from "./example-marking.mjs";
import { element, note, showHand, showQuestion, takenBack } from "./example-view.mjs";

const TIME_TO_SEE = 400; // Milliseconds.
const NOT_SAVED = "Your answer was not saved.";

/**
 * `call` asks the worker, and `change` runs some work and shows its refusal if it fails.
 * `withdraw` takes a refusal down.
 */
export function startAsking({ call, change, withdraw, now }) {
  let hand = null;
  let [isSaving, isSeen, dealing, undone, timer] = [false, false, 0, 0, null];

  function update(changes) {
    keepHand((hand = { ...hand, ...changes }));
    showHand(hand, isSeen);
  }

  function hold(question, isAskedFor = true) {
    const fresh = { id: crypto.randomUUID(), picked: element("concept").value, typed: "" };
    isSeen = false;
    update({ ...fresh, mark: null, ...question });
    showQuestion(hand, isAskedFor);
    clearTimeout(timer);
    timer = setTimeout(() => showHand(hand, (isSeen = true)), TIME_TO_SEE);
  }

  // No answer is taken while another question is on its way.
  function replace(work, refusal) {
    dealing++;
    return change(() => work().finally(() => dealing--), refusal);
  }

  const chosen = () => call("choose", now(), element("concept").value);

  function deal(isAskedFor = true) {
    undone = 0;
    return replace(async () => {
      hold(await chosen(), isAskedFor);
      note();
    }, "No question was chosen.");
  }

  function objection(isTyped) {
    if (isSaving) return "Your first answer is being saved, so that press was not counted.";
    if (hand.mark) return "This question has its answer, so that press was not counted.";
    if (isTyped && !hand.typed.trim()) return "Type your answer first.";
    if (dealing || !(isSeen || isTyped))
      return "The question was changing, so that press was not counted.";
  }

  function answer(correct, isTyped = false) {
    const problem = objection(isTyped);
    note(problem);
    if (problem) return;
    const { id, item, concepts, typed } = hand;
    [isSaving, undone] = [true, 0];
    navigator.storage?.persist?.().catch(() => {});
    change(async () => {
      const saving = call("record", { id, item, concepts }, correct, now());
      const isCounted = await saving.finally(() => (isSaving = false));
      withdraw(NOT_SAVED);
      if (!isCounted || hand.id !== id) return;
      update({ mark: correct ? "right" : "wrong", typed: isTyped ? typed : "" });
      element("next").focus({ preventScroll: true });
      element("feedback").scrollIntoView({ block: "nearest" });
    }, NOT_SAVED);
  }

  return {
    /** Take up the kept question if there is none in hand, given the ids of those answered. */
    async follow(answered) {
      if (!hand) {
        const kept = keptHand();
        const question = kept ? { ...kept, ...(await call("renewed", kept)) } : await chosen();
        if (!hand) hold(question, false);
      }
      if (!hand.mark && !isSaving && answered.includes(hand.id)) update({ mark: "elsewhere" });
      return hand;
    },
    /** Take another question, when the answers that led to this one are gone. */
    restart: () => deal(false),
    answer,
    check: () => answer(Number(isRight(hand.typed, hand.answers, navigator.language)), true),
    type: () => update({ typed: element("typed").value }),
    pick: () => deal(),
    next() {
      if (dealing || isSaving) note("One moment: the page is still busy with your last press.");
      else if (hand.mark) deal();
      else note("Answer this question first.");
    },
    undo: () =>
      replace(async () => {
        const { correct, canBeAsked, ...question } = await call("undo");
        hold(canBeAsked ? question : await chosen());
        note(takenBack(question, correct, ++undone));
      }, "The last answer was not taken back."),
  };
}
