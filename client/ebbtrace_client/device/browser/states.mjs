// A learner as text: their answers, and a snapshot that spares replaying them.

import { checkedAnswer } from "./arguments.mjs";
import { BOOKMARKS_STORED } from "./bookmarks.mjs";
import { doubtedTurns } from "./clock.mjs";
import { fromBase64, toBase64 } from "./encodings.mjs";
import { Memory } from "./memory.mjs";
import { InputError, seal, unseal } from "./sealing.mjs";
import { byName, floats, rowsOf, stacked } from "./tensors.mjs";

export function namedPersonal({ bundle, personal }) {
  return Object.fromEntries(
    Object.keys(bundle.manifest.tuning.widths).map((name, n) => [name, personal[n]]),
  );
}

export async function stateOf(memory) {
  const { bundle, clock, history, itemState } = memory;
  const snapshot = {
    bundle: bundle.id,
    concepts: [...history.places.keys()].slice(history.spare),
    clock: packedClock(clock),
    doubted: memory.doubted,
    items: [...memory.itemRows.keys()],
    item_times: memory.itemTimes,
    item_state: packed(byName(itemState, (name) => stacked(itemState[name]))),
    state: packed(memory.state),
    history: packed({ gaps: floats(history.gaps) }),
    bookmarks: memory.bookmarks
      .slice(-BOOKMARKS_STORED)
      .map((mark) => ({ ...mark, clock: packedClock(mark.clock), state: packed(mark.state) })),
  };
  if (memory.own.isTuned) {
    const { forgetting, state } = await memory.own.caughtUp();
    const earlier = memory.own.runs.slice(-BOOKMARKS_STORED - 1, -1);
    const bookmarks = earlier.map((run) => [run.answers, packed(run.state)]);
    snapshot.own = { forgetting, state: packed(state), bookmarks };
  }
  const answers = history.answers.map((a) => [a.item, a.concepts, a.correct, a.time, a.intensity]);
  return seal("state", { personal: namedPersonal(memory), answers, snapshot });
}

export async function memoryIn(bundle, text) {
  const [name, remedy] = ["The saved state", "Restore a copy, or start a learner without it."];
  const saved = await unseal("state", text, name, remedy);
  let personal, answers;
  try {
    personal = Object.keys(bundle.manifest.tuning.widths).map((each) => saved.personal[each] ?? 0);
    answers = saved.answers.map(([item, concepts, correct, time, intensity]) =>
      checkedAnswer(item, concepts, correct, { time, intensity }),
    );
    if (saved.snapshot?.bundle === bundle.id) {
      return restored(await Memory.fresh(bundle, personal), answers, saved.snapshot);
    }
  } catch (cause) {
    throw new InputError(`${name} is damaged. ${remedy}`, { cause });
  }
  // Replaying by name is what carries a state over to a newer bundle.
  const memory = await Memory.fresh(bundle, personal);
  return memory.replayed(answers, doubtedTurns(answers.map(({ time }) => time)));
}

function restored(memory, answers, snapshot) {
  const { history } = memory;
  const items = unpacked(snapshot.item_state);
  const clockOf = ([latest, logHours, reading]) => ({ ...memory.clock, latest, logHours, reading });
  history.answers = answers;
  history.gaps = [...unpacked(snapshot.history).gaps.data];
  history.places = history.placesWith(snapshot.concepts);
  history.doubted = snapshot.doubted;
  if (snapshot.own) {
    const { forgetting, state, bookmarks = [] } = snapshot.own;
    const run = ([turn, values]) => ({ answers: turn, forgetting, state: unpacked(values) });
    memory.own.runs = [...bookmarks, [answers.length, state]].map(run);
  }
  return Object.assign(memory, {
    clock: clockOf(snapshot.clock),
    bookmarks: (snapshot.bookmarks ?? []).map((mark) => ({
      ...mark,
      clock: clockOf(mark.clock),
      state: unpacked(mark.state),
    })),
    itemRows: new Map(snapshot.items.map((item, index) => [item, index + 1])),
    itemTimes: snapshot.item_times,
    itemState: byName(items, (name) => rowsOf(items[name])),
    state: unpacked(snapshot.state),
  });
}

const packedClock = ({ latest, logHours, reading }) => [latest, logHours, reading];

function packed(values) {
  return byName(values, (name) => {
    const bytes = new Uint8Array(values[name].data.slice().buffer);
    return [values[name].dims, toBase64(bytes)];
  });
}

function unpacked(values) {
  return byName(values, (name) => {
    const [dims, text] = values[name];
    return { type: "float32", data: new Float32Array(fromBase64(text).buffer), dims };
  });
}
