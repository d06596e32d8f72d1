// Where the page keeps a learner: one record in IndexedDB, whose writes either last or fail.
// localStorage would not do, since one tab can read it before another's write has arrived.

const TABLE = "learners";

export const FOLDER = new URL(".", import.meta.url).pathname;
const [CHOICE, CHOICE_VERSION] = [`${FOLDER}#helping`, 1];

/**
 * Give the stored `{ revision, data, answered }`, or undefined if there is none. Anything else
 * under the key comes back with `isJunk`, and as `data` whatever can be saved of it.
 */
export async function readStored() {
  // Unlike `get`, this tells a stored undefined from no record.
  const found = await transact("readonly", (table) => table.getAll(FOLDER));
  if (!found.length) return undefined;
  const { revision, data, answered = [] } = found[0] ?? {};
  const hasData = data === null || data instanceof Uint8Array;
  if (typeof revision === "string" && hasData && Array.isArray(answered))
    return { revision, data, answered };
  return { isJunk: true, data: salvaged(data ?? found[0]) };
}

/** Store a learner's bytes or null, with the ids of the questions answered. Gives the revision. */
export async function writeStored(data, answered = []) {
  const revision = crypto.randomUUID();
  await transact("readwrite", (table) => table.put({ revision, data, answered }, FOLDER));
  return revision;
}

/** Give the learner's `{ ticket, answer, terms }` on helping. What cannot be read is no "yes". */
export async function readChoice() {
  const found = await transact("readonly", (table) => table.get(CHOICE));
  return found?.version === CHOICE_VERSION ? found : {};
}

/** Store what `change` makes of the stored choice. */
export function changeChoice(change) {
  return alone(async () => {
    const choice = { ...change(await readChoice()), version: CHOICE_VERSION };
    await transact("readwrite", (table) => table.put(choice, CHOICE));
  });
}

function salvaged(junk) {
  const isBytes = ArrayBuffer.isView(junk) || junk instanceof ArrayBuffer || junk instanceof Blob;
  try {
    return isBytes || typeof junk === "string" ? junk : String(JSON.stringify(junk));
  } catch {
    return String(junk);
  }
}

/** Run `work` while no other tab does, so that no answer overwrites another. */
export function alone(work) {
  let hasBegun = false;
  const begin = () => ((hasBegun = true), work());
  return navigator.locks.request(`ebbtrace:${FOLDER}`, begin).catch((error) => {
    throw hasBegun ? error : explained(error);
  });
}

async function transact(mode, work) {
  let database;
  try {
    database = await new Promise((resolve, reject) => {
      const request = indexedDB.open("ebbtrace", 1);
      request.onupgradeneeded = () => request.result.createObjectStore(TABLE);
      request.onsuccess = () => resolve(request.result);
      request.onerror = () => reject(request.error);
    });
    return await new Promise((resolve, reject) => {
      const transaction = database.transaction(TABLE, mode, { durability: "strict" });
      const request = work(transaction.objectStore(TABLE));
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(transaction.error);
    });
  } catch (error) {
    throw explained(error);
  } finally {
    database?.close();
  }
}

function explained(cause) {
  const message =
    cause?.name === "QuotaExceededError"
      ? "This browser's storage is full. Free some space on the device, and try again."
      : "This browser's storage is blocked or broken. Allow this site to keep data, and reload.";
  return new Error(message, { cause });
}
