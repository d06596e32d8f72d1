// Reading and writing the files that carry their own format, version and checksum.

export const VERSIONS = { bundle: 3, state: 3, model: 1, charge: 1, "kept-model": 1 };

/** A mistake in what was given. The message names the cause and the fix. */
export class InputError extends Error {
  name = "InputError";
}

export async function checksum(bytes) {
  if (!globalThis.crypto?.subtle) {
    throw new InputError("Checksums need a secure page. Serve it over HTTPS or from localhost.");
  }
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

async function wrapped(body) {
  return `{"sha256":"${await checksum(new TextEncoder().encode(body))}","content":${body}}`;
}

// Write JSON that carries its format, its version and the checksum of its own bytes.
export function seal(kind, content) {
  return wrapped(
    JSON.stringify({ format: `ebbtrace-${kind}`, version: VERSIONS[kind], ...content }),
  );
}

export async function unseal(kind, text, name, remedy) {
  const [sealed, key] = [String(text).trim(), '"content":'];
  const body = sealed.slice(sealed.indexOf(key) + key.length, -1);
  const content = sealed === (await wrapped(body)) ? JSON.parse(body) : {};
  if (content.format !== `ebbtrace-${kind}`) {
    throw new InputError(`${name} is damaged, or is not from an ebbtrace ${kind}. ${remedy}`);
  }
  if (content.version > VERSIONS[kind]) {
    throw new InputError(
      `${name} has format version ${content.version}, and this runtime reads up to ` +
        `${VERSIONS[kind]}. Use the runtime from the newest bundle.`,
    );
  }
  return content;
}
