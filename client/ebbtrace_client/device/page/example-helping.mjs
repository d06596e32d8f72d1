// Asking whether the learner will help to train the shared model, and doing as they say.
// Only a worker that `follow` starts talks to the gateway, and only a stored "yes" starts one.

import { changeChoice, readChoice } from "./example-store.mjs";
import { element, say } from "./example-view.mjs";

const TICKET = /^[\w-]{20,200}$/;
const TERMS = "url gateway federation signing_key sealing_key epsilon delta period".split(" ");
const TIME_TO_RETRY = 60 * 1000;
const NO_TICKET = "That is not a whole ticket. Paste the ticket, or the link, that you were given.";
const STATES = {
  starting: "You are helping. Getting ready.",
  waiting: "You are helping. There is nothing to send just now.",
  working: "You are helping. A report is being prepared.",
  sent: "You are helping. Your report has arrived.",
  spent: "You have helped as much as the privacy limit allows, so no more reports are sent.",
  offline: "You are helping, but there is no connection just now. The page will try again.",
  ticket: "Your ticket was not accepted, so no report is sent. Ask for a new one.",
  refused: "Something did not pass the checks, so it was not used. The page will try again.",
  failed: "Helping does not work just now. The page will try again.",
};

/** Move a ticket from the address to storage. Any but the last one has the page ask again. */
export async function takeTicket() {
  const ticket = ticketIn(location.hash);
  if (ticket === null) return;
  const isLinkBroken = !TICKET.test(ticket);
  // This state outlasts the reload of a first visit.
  history.replaceState({ isLinkBroken }, "", location.pathname + location.search);
  if (!isLinkBroken) await changeChoice((last) => (last.ticket === ticket ? last : { ticket }));
}

function ticketIn(address) {
  return new URLSearchParams(address.split("#")[1]).get("ticket");
}

/** `change` runs some work and shows its refusal, and `adopt` takes up a model that has come. */
export function startHelping({ gateway, startWorker, change, adopt }) {
  const terms = JSON.stringify(TERMS.map((name) => gateway[name]));
  let [choice, unsaved, running, status, last] = [{}, {}, null, {}, Promise.resolve()];
  let wasAsking = false;
  for (const place of document.querySelectorAll(".gateway"))
    place.textContent = new URL(gateway.url).host;
  element("epsilon").textContent = gateway.epsilon;

  // A "yes" is to one gateway on its terms, so a bundle with others has to ask again.
  const answer = () => (choice.answer === "yes" && choice.terms !== terms ? null : choice.answer);

  async function start({ ticket }) {
    const own = { ticket, worker: startWorker((news) => running === own && hear(news)) };
    [running, status] = [own, { state: "starting" }];
    const setback = await own.worker.call("help", ticket).then(
      (isStarted) => !isStarted && { state: "offline" },
      (error) => ({ state: "failed", detail: error.message }),
    );
    if (!setback || running !== own) return;
    // A worker never imports a file again that has failed once, so the next try needs another.
    own.worker.stop();
    own.failedAt = performance.now();
    hear(setback);
  }

  function hear(news) {
    // Another tab may have been sent a model since this one opened.
    if (news.hasNewModel || status.state === "starting") adopt();
    status = news;
    draw();
  }

  function stop() {
    running?.worker.stop();
    [running, status] = [null, {}];
  }

  async function obey() {
    choice = { ...(await readChoice().catch(() => ({}))), ...unsaved };
    const isOver = performance.now() - running?.failedAt > TIME_TO_RETRY;
    // Nothing runs while the page, and with it the button to stop, is not shown.
    const mayRun = answer() === "yes" && !document.querySelector("main").hidden;
    if (!mayRun || running?.ticket !== choice.ticket || isOver) stop();
    if (mayRun && !running) start(choice);
    draw();
  }
  const follow = () => (last = last.then(obey));

  function draw() {
    const [isAsking, isHelping] = [!answer(), answer() === "yes"];
    const isRefused = status.state === "ticket";
    const shown = {
      helping: true,
      invitation: isAsking,
      "ticket-box": (isAsking && !choice.ticket) || isRefused,
      agree: isAsking || isRefused,
      decline: isAsking,
      stop: isHelping,
      reconsider: answer() === "no",
    };
    for (const id in shown) element(id).hidden = !shown[id];
    element("agree").textContent = isRefused ? "Use this ticket" : "Yes, I will help";
    if (wasAsking !== isAsking) element("terms").open = wasAsking = isAsking;
    if (history.state?.isLinkBroken) {
      say("help-problem", "The ticket in your link is not whole, so it was not used.");
      history.replaceState(null, "");
    }
    const words = isHelping ? STATES[status.state] : "You are not helping, and nothing is sent.";
    say("help-status", isAsking ? "" : words);
    say("help-detail", ["refused", "failed"].includes(status.state) ? status.detail : "");
    say("help-count", status.reports ? countOf(status) : "");
  }

  async function choose(changes, refusal) {
    say("help-problem");
    await change(async () => {
      await changeChoice((stored) => ({ ...stored, ...changes }));
      unsaved = {};
    }, refusal);
    element("help-title").focus({ preventScroll: true });
  }

  function agree() {
    const typed = element("ticket").value.trim();
    const ticket = element("ticket-box").hidden ? choice.ticket : (ticketIn(typed) ?? typed);
    if (!TICKET.test(ticket)) {
      say("help-problem", NO_TICKET);
      return element("ticket").focus();
    }
    element("ticket").value = "";
    choose({ answer: "yes", ticket, terms }, "Your choice was not saved, so nothing is sent.");
  }

  element("agree").onclick = agree;
  // A "no" holds at once, and in this tab even if it cannot be stored.
  element("decline").onclick = element("stop").onclick = () => {
    stop();
    choose((unsaved = { answer: "no" }), "This tab sends nothing, but your choice was not saved.");
  };
  element("reconsider").onclick = () => choose({ answer: null }, "Your choice was not saved.");
  addEventListener("online", () => running?.failedAt && (stop(), follow()));
  return { follow };
}

function countOf({ reports, spent }) {
  const share = Math.round(100 * Math.min(spent, 1));
  return `Reports from this browser: ${reports}. They have used ${share}% of your privacy limit.`;
}
