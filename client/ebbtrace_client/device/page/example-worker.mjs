// The model's side of the page. It runs in a worker, so that the page never freezes.
// A change is stored before it is shown, and one that cannot be stored is forgotten.

import { contribute, newest } from "./ebbtrace_contribute.mjs";
import { InputError, Learner } from "./ebbtrace_device.mjs";
import { loadBundle, loadLibraries } from "./example-loading.mjs";
import { FOLDER, alone, readStored, writeStored } from "./example-store.mjs";

const DAMAGED =
  "The answers in this browser are damaged, or are from a newer version of this page. " +
  "Restore a copy that you saved, or delete them to start again.";
const IDS_KEPT = 200;
const STORE = `ebbtrace-example:${FOLDER}`; // It has the count of the budget, and any newer model.

let exported, bundle, held;

async function load(report) {
  exported = await loadBundle(report);
  await takeNewest();
}

async function takeNewest() {
  const next = exported.manifest.gateway ? await newest(exported, STORE) : exported;
  if (next.id !== bundle?.id) [bundle, held] = [next, null];
}

// Another tab may have stored a change since this one last looked.
async function storedLearner() {
  const { revision = null, data = null, answered = [], isJunk } = (await readStored()) ?? {};
  if (isJunk) throw new Error(DAMAGED);
  if (held?.revision !== revision)
    held = { revision, answered, learner: await opened(data, DAMAGED) };
  return held.learner;
}

async function opened(data, problem) {
  try {
    return await (data === null ? Learner.open(bundle) : Learner.fromBytes(bundle, data));
  } catch (cause) {
    throw cause instanceof InputError ? new Error(problem, { cause }) : cause;
  }
}

async function store(learner, answered = []) {
  held = { revision: await writeStored(await learner.toBytes(), answered), answered, learner };
}

function change(work) {
  return alone(async () => {
    const learner = await storedLearner();
    const { answered } = held;
    held = null;
    const result = await work(learner, answered);
    await store(learner, answered.slice(-IDS_KEPT));
    return result;
  });
}

function worded(item, concepts) {
  const { text = "", answers = [] } = bundle.wording(item) ?? {};
  return { item, concepts: [...concepts], text, answers: text ? [...answers] : [] };
}

function questionsOn(concept) {
  const own = [...bundle.questions].filter(([, concepts]) => concepts.includes(concept));
  return own.length ? own : [[null, [concept]]];
}

// These are in the course's order. An earlier bundle may have had others.
const offered = () => [...bundle.prerequisites.keys()];
const isOffered = (concept) => bundle.prerequisites.has(concept);

const ACTIONS = {
  async load() {
    await load((progress) => postMessage({ progress }));
    return { concepts: offered(), gateway: bundle.manifest.gateway };
  },
  adopt: () => alone(takeNewest),
  // A worker of its own does this, so that no answer waits for a report. Gives false if offline.
  async help(ticket) {
    const libraries = await loadLibraries();
    if (!libraries) return false;
    await load(() => {});
    const onStatus = (status) => {
      postMessage({ status });
      if (status.hasNewModel) takeNewest();
    };
    const helper = await contribute(storedLearner, { ticket, libraries, store: STORE, onStatus });
    onStatus(helper.status);
    return true;
  },
  look: (time, later) =>
    alone(async () => {
      const learner = await storedLearner();
      const outlook = await learner.outlook({ time });
      return {
        count: learner.length,
        fades: bundle.verdict.forgetting.supported,
        isTuned: Object.values(learner.personal).some(Boolean),
        outlook: new Map(offered().map((name) => [name, outlook.get(name)])),
        answered: held.answered,
        later: await learner.chances({ time: later }),
      };
    }),
  choose: (time, concept) =>
    alone(async () => {
      const among = concept ? { questions: questionsOn(concept) } : {};
      return worded(...(await (await storedLearner()).nextQuestion({ time, ...among })));
    }),
  // A newer bundle may have corrected a question's answer, or given its name to another question.
  renewed({ item, concepts, text }) {
    const current = worded(item, bundle.questions.get(item) ?? concepts);
    if (current.text === text) return current;
    return current.text && text ? { item: null } : {};
  },
  // Each asking of a question has an id, so that it counts once in whichever tab it is answered.
  record: ({ id, item, concepts }, correct, time) =>
    change(async (learner, answered) => {
      if (answered.includes(id)) return false;
      await learner.record(item, concepts, correct, { time });
      answered.push(id);
      return true;
    }),
  undo: () =>
    change(async (learner) => {
      const { item, concepts, correct } = await learner.undo();
      const canBeAsked = item === null ? concepts.every(isOffered) : bundle.questions.has(item);
      return { ...worded(item, concepts), correct, canBeAsked };
    }),
  // A second worker does this on a copy, so that the learner can go on answering.
  async tune() {
    const learner = await storedLearner();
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
