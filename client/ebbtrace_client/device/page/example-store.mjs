// Where the page keeps a learner: one record in IndexedDB, whose writes either last or fail.
// localStorage would not do, since one tab can read it before another's write has arrived.

const TABLE = "learners";

export const FOLDER = new URL(".", import.meta.url).pathname;

/** Give the stored `{ revision, data }`, or undefined. */
export function readStored() {
  return transact("readonly", (table) => table.get(FOLDER));
}

/** Store a learner's bytes, or null for none, and give the new revision. */
export async function writeStored(data) {
  const revision = crypto.randomUUID();
  await transact("readwrite", (table) => table.put({ revision, data }, FOLDER));
  return revision;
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
