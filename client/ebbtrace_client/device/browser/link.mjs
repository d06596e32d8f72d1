// Talking to the gateway over HTTPS, with a bound on all that comes back.

import { builtIn, isNode } from "./sources.mjs";

const SILENCE = 30e3;
const LONGEST_REQUEST = 300e3;
const MOST_BYTES = { round: 2 ** 22, reports: 2 ** 12, model: 2 ** 25 };
const LONGEST_REST = 3600;

/** Why an attempt ended early. It becomes the status, and never reaches the app. */
export class Setback extends Error {
  constructor(state, detail) {
    super(detail);
    this.state = state;
  }
}

export class Link {
  rest = null; // The seconds for which the gateway last asked to be left alone.
  #gateway;
  #ticket;
  #stopped;

  constructor(gateway, ticket, stopped) {
    [this.#gateway, this.#ticket, this.#stopped] = [gateway, ticket, stopped];
  }

  // Give the gateway's answer, unless it only says to try with another ticket.
  async ask(name, { body, tag } = {}) {
    const headers = { Authorization: `Bearer ${this.#ticket}` };
    if (body) headers["Content-Type"] = "application/octet-stream";
    if (tag) headers["If-None-Match"] = tag;
    const address = `${this.#gateway.url.replace(/\/$/, "")}/v1/${name}`;
    const request = { method: body ? "POST" : "GET", headers, body };
    // How soon there may be another model says nothing of the next round.
    const isAside = name === "model";
    if (!isAside) this.rest = null;
    const reply = await this.#exchange(address, request, MOST_BYTES[name]);
    if ((!isAside || reply.status >= 400) && /^\d+$/.test(reply.rest)) {
      this.rest = Math.min(Math.max(Number(reply.rest), 1), LONGEST_REST);
    }
    if (reply.status === 401) {
      throw new Setback("ticket", "The gateway does not accept this ticket. Ask for another.");
    }
    return reply;
  }

  async #exchange(address, request, most) {
    this.#stopped.throwIfAborted();
    const ending = new AbortController();
    const end = () => ending.abort();
    this.#stopped.addEventListener("abort", end);
    // A browser does not show how an upload goes, and a slow one is not silence.
    let timer = setTimeout(end, request.body ? LONGEST_REQUEST : SILENCE);
    timer.unref?.();
    try {
      const send = isNode() ? throughNode : throughFetch;
      const given = { ...request, signal: ending.signal };
      const { chunks, ...reply } = await send(address, given, this.#gateway.authority);
      let [text, size, decoder] = ["", 0, new TextDecoder()];
      for await (const chunk of chunks) {
        if ((size += chunk.length) > most) {
          throw new Setback("refused", `The gateway sent more than ${most} bytes.`);
        }
        text += decoder.decode(chunk, { stream: true });
        clearTimeout(timer);
        (timer = setTimeout(end, SILENCE)).unref?.();
      }
      return { ...reply, text };
    } catch (error) {
      end();
      if (error instanceof Setback) throw error;
      throw new Setback("offline", `The gateway cannot be reached (${error.message}).`);
    } finally {
      clearTimeout(timer);
      this.#stopped.removeEventListener("abort", end);
    }
  }
}

async function throughFetch(address, request) {
  const plain = { redirect: "error", credentials: "omit", referrerPolicy: "no-referrer" };
  const options = { ...request, ...plain, cache: "no-store" };
  const { status, headers, body } = await fetch(address, options);
  // Safari cannot iterate over a stream.
  async function* chunks(reader) {
    for (let next; reader && !(next = await reader.read()).done; ) yield next.value;
  }
  const [tag, rest] = [headers.get("ETag"), headers.get("Retry-After")];
  return { status, tag, rest, chunks: chunks(body?.getReader()) };
}

// Node's own `fetch` takes no authority, and would keep the process alive.
function throughNode(address, { body, ...request }, authority) {
  return new Promise((resolve, reject) => {
    const options = { ...request, agent: false, ...(authority && { ca: authority }) };
    const sending = builtIn("https").request(address, options, (chunks) => {
      const { etag: tag = null, "retry-after": rest } = chunks.headers;
      resolve({ status: chunks.statusCode, tag, rest, chunks });
    });
    sending.on("socket", (socket) => socket.unref());
    sending.on("error", reject).end(body);
  });
}

/** Give the JSON of a reply, or null if the gateway has nothing new. */
export function fieldsOf(reply) {
  if (reply.status === 204 || reply.status === 304) return null;
  if (reply.status !== 200) throw unavailable(reply);
  try {
    return JSON.parse(reply.text);
  } catch {
    throw new Setback("refused", "The gateway's reply is not JSON.");
  }
}

export function unavailable({ status }) {
  return new Setback("offline", `The gateway answered with status ${status}.`);
}
