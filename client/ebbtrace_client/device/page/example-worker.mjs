// The model's side of the page. It runs in a worker, so that the page never freezes.
// A change is stored before it is shown, and one that cannot be stored is forgotten.

import { InputError, Learner } from "./ebbtrace_device.mjs";
import { loadBundle } from "./example-loading.mjs";
import { alone, readStored, writeStored } from "./example-store.mjs";

const DAMAGED =
  "The answers in this browser are damaged, or are from a newer version of this page. " +
  "Restore a copy that you saved, or delete them to start again.";

let bundle, held;

// Another tab may have stored a change since this one last looked.
async function storedLearner() {
  const { revision = null, data = null } = (await readStored()) ?? {};
  if (held?.revision !== revision) held = { revision, learner: await opened(data, DAMAGED) };
  return held.learner;
}

async function opened(data, problem) {
  try {
    return await (data === null ? Learner.open(bundle) : Learner.fromBytes(bundle, data));
  } catch (cause) {
    throw cause instanceof InputError ? new Error(problem, { cause }) : cause;
  }
}

async function store(learner) {
  held = { revision: await writeStored(await learner.toBytes()), learner };
}

function change(work) {
  return alone(async () => {
    const learner = await storedLearner();
    held = null;
    const result = await work(learner);
    await store(learner);
    return result;
  });
}

const ACTIONS = {
  async load() {
    bundle = await loadBundle((progress) => postMessage({ progress }));
    const fades = bundle.verdict.forgetting.supported;
    return { concepts: bundle.manifest.concepts, fades };
  },
  look: (time, later) =>
    alone(async () => {
      const learner = await storedLearner();
      // An earlier bundle may have had concepts that can no longer be practised.
      const isOffered = (name) => bundle.manifest.concepts.includes(name);
      const outlook = [...(await learner.outlook({ time }))].filter(([name]) => isOffered(name));
      return {
        count: learner.length,
        isTuned: Object.values(learner.personal).some(Boolean),
        outlook: new Map(outlook),
        order: (await learner.practiseNext({ time })).filter(isOffered),
        later: await learner.chances({ time: later }),
      };
    }),
  record: (concept, correct, time) =>
    change((learner) => learner.record(null, [concept], correct, { time })),
  undo: () => change((learner) => learner.undo()),
  // A second worker does this on a copy, so that the learner can go on answering.
  async tune() {
    const learner = await opened((await readStored())?.data ?? null, DAMAGED);
    return { ...(await learner.tune()), count: learner.length };
  },
  usePersonal: (personal, count) =>
    change((learner) => {
      if (learner.length < count) throw new Error("Answers were removed meanwhile. Tune again.");
      return learner.usePersonal(personal);
    }),
  copy: async () => (await readStored())?.data ?? (await Learner.open(bundle)).toBytes(),
  async restore(data) {
    const learner = await opened(
      data,
      "That file is damaged, or is not a copy that this page saved.",
    );
    await alone(() => store(learner));
  },
  // The page of version 0.1.0 kept its state in localStorage.
  takeOver: (data) => alone(async () => !(await readStored()) && Boolean(await writeStored(data))),
  forget: () => alone(() => writeStored(null)),
};

onmessage = async ({ data: { id, action, given } }) => {
  try {
    postMessage({ id, result: await ACTIONS[action](...given) });
  } catch (error) {
    postMessage({ id, problem: error?.message ?? String(error) });
  }
};
