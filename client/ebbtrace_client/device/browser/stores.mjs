// Where a device keeps its charges and its model: IndexedDB, or in Node a folder as Python's.
//
// `read` gives a record's text. `write` is atomic and durable, and without `replace` it leaves a
// record that is there already.

import { refuse } from "./arguments.mjs";
import { builtIn, isNode } from "./sources.mjs";

const TABLE = "records";
const DRAFT = ".draft-";
const DRAFT_LIFE = 3600e3;

export function storeNamed(name) {
  if (typeof name !== "string" || !name) {
    refuse("store is", name, "a name for this learner, which in Node is a folder");
  }
  return isNode() ? onDisk(name) : inBrowser(name);
}

function inBrowser(store) {
  async function transact(mode, work) {
    const database = await new Promise((resolve, reject) => {
      const request = indexedDB.open(`ebbtrace-contribute:${store}`, 1);
      request.onupgradeneeded = () => request.result.createObjectStore(TABLE);
      request.onsuccess = () => resolve(request.result);
      request.onerror = () => reject(request.error);
    });
    return new Promise((resolve, reject) => {
      const transaction = database.transaction(TABLE, mode, { durability: "strict" });
      const request = work(transaction.objectStore(TABLE));
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(transaction.error);
    }).finally(() => database.close());
  }
  return {
    prepare() {},
    names: () => transact("readonly", (table) => table.getAllKeys()),
    read: (name) => transact("readonly", (table) => table.get(name)),
    write: (name, text, replace) =>
      transact("readwrite", (table) => table[replace ? "put" : "add"](text, name)).catch(
        (error) => {
          if (error?.name !== "ConstraintError") throw error;
        },
      ),
  };
}

function onDisk(store) {
  const [fs, path] = [builtIn("fs").promises, builtIn("path")];
  const folder = path.resolve(store);
  const at = (name) => path.join(folder, name);
  async function synced(name, flags, text) {
    const file = await fs.open(at(name), flags, 0o600);
    try {
      if (text) await file.writeFile(text);
      await file.sync();
    } finally {
      await file.close();
    }
  }
  return {
    async prepare() {
      await fs.mkdir(folder, { recursive: true, mode: 0o700 });
      // A process that was killed may have left a draft.
      for (const name of (await fs.readdir(folder)).filter((each) => each.startsWith(DRAFT))) {
        const made = Number(name.split("-")[1]);
        if (Math.abs(Date.now() - made) > DRAFT_LIFE) await fs.rm(at(name), { force: true });
      }
    },
    names: () => fs.readdir(folder),
    read: (name) => fs.readFile(at(name), "utf8"),
    async write(name, text, replace) {
      const draft = `${DRAFT}${Date.now()}-${crypto.randomUUID()}`;
      try {
        await synced(draft, "wx", text);
        await (replace ? fs.rename : fs.link)(at(draft), at(name));
      } catch (error) {
        if (error.code !== "EEXIST") throw error;
      } finally {
        await fs.rm(at(draft), { force: true });
      }
      await synced(".", "r").catch(() => {}); // Windows cannot open a folder.
    },
  };
}
