// Reading a bundle's files from wherever an app says that they are.

import { InputError } from "./sealing.mjs";

const MANIFEST = "manifest.json";
const WRONG_FOLDER = "Give the folder that `ebbtrace export` wrote.";

/** Give a function from a file's name to its bytes. `remedy` is for a bundle that lacks a file. */
export function readerOf(source, remedy) {
  const read = typeof source === "function" ? source : folderReader(source);
  return async (name) => {
    let content;
    try {
      content = await read(name);
    } catch (cause) {
      const isMissing = cause?.status === 404 || ["ENOENT", "ENOTDIR"].includes(cause?.code);
      const advice = !isMissing ? "" : ` ${name === MANIFEST ? WRONG_FOLDER : remedy}`;
      const reason = cause?.message ?? cause;
      throw new InputError(`${name} cannot be read (${reason}).${advice}`, { cause });
    }
    if (ArrayBuffer.isView(content))
      return new Uint8Array(content.buffer, content.byteOffset, content.byteLength).slice();
    if (content?.byteLength >= 0) return new Uint8Array(content);
    throw new InputError(
      `The function gave no bytes for ${name}. Return an ArrayBuffer or a Uint8Array.`,
    );
  };
}

function folderReader(source) {
  if (typeof source !== "string" && !source?.href) {
    throw new InputError(
      "The second argument of Bundle.load(ort, folder) must be the bundle's address, its path " +
        "in Node, or a function from a file's name to its bytes.",
    );
  }
  const folder = String(source);
  const isAddress = /^(?!file:)[a-z][\w+.-]+:\/\//i.test(folder);
  return isNode() && !isAddress ? diskReader(folder) : (name) => download(folder, name);
}

export const isNode = () => Boolean(globalThis.process?.versions?.node) && !globalThis.location;

// A bundler would follow an import of Node's modules, and fail when it builds for a browser.
export function builtIn(name) {
  if (!globalThis.process.getBuiltinModule) {
    throw new InputError("A folder needs Node 20.16, or 22.3 or later.");
  }
  return globalThis.process.getBuiltinModule(name);
}

function diskReader(folder) {
  if (!globalThis.process.getBuiltinModule) {
    throw new InputError(
      "A path needs Node 20.16, or 22.3 or later. Here, give Bundle.load a function such as " +
        "(name) => fs.readFileSync(path.join(folder, name)).",
    );
  }
  const [fs, path, url] = ["fs", "path", "url"].map(builtIn);
  return (name) => {
    const place = /^file:/i.test(folder) ? url.fileURLToPath(folder) : folder;
    return fs.promises.readFile(path.resolve(place, name));
  };
}

async function download(folder, name) {
  const address = `${folder.replace(/\/$/, "")}/${name}`;
  // Revalidating would not do: a server calls a file that was rolled back "not modified".
  const response = await fetch(address, { cache: "reload" }).catch((cause) => {
    const isOnDisk = /^file:/i.test(new URL(address, globalThis.location).protocol);
    const reason = isOnDisk ? "a page cannot read from disk, so serve the folder" : cause.message;
    throw new Error(`${address}: ${cause.cause?.message || reason}`, { cause });
  });
  const { ok, status } = response;
  if (!ok) throw Object.assign(new Error(`${address}: status ${status}`), { status });
  return response.arrayBuffer();
}
