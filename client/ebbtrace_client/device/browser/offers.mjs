// Checking what a gateway passes on. Only the keys that the app shipped with are trusted.

import { within } from "./arguments.mjs";
import { fromBase64, fromHex } from "./encodings.mjs";
import { Setback } from "./link.mjs";
import { checksum } from "./sealing.mjs";
import { MOST_BITS } from "./signs.mjs";

const CALL = { format: "ebbtrace-call", version: 1 };
const MOST_PARAMETER = 50;
const OTHER_TERMS = "it is under another invitation than this bundle's, so the app needs an update";
const SCHEME = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

/** The deadline is the gateway's to keep, since a device's clock may be wrong. */
export function signedOffer(fields, gateway) {
  return refusing("round", async () => {
    const [content, values] = [fields.call, fields.parameters].map(fromBase64);
    const [id, deadline] = [await checksum(content), new DataView(new ArrayBuffer(8))];
    deadline.setBigUint64(0, BigInt(fields.deadline));
    const signed = [...fromHex(id), ...new Uint8Array(deadline.buffer)];
    await checkSignature(gateway, "call", signed, fields.signature);
    const { format, version, ...call } = JSON.parse(new TextDecoder().decode(content));
    const isKnown = format === CALL.format && version === CALL.version;
    demand(isKnown, "the call is from another version of ebbtrace");
    demand(call.federation === gateway.federation, OTHER_TERMS);
    demand(call.gateway === gateway.gateway, "it is for another gateway");
    demand(within(call.cost, 0, 1) && call.cost > 0, "its cost is out of range");
    demand(within(call.size, 1, MOST_BITS), "its size is out of range");
    demand((await checksum(values)) === call.parameters, "its parameters are not the signed ones");
    const parameters = new Float32Array(values.buffer);
    const isInRange = (value) => Math.abs(value) <= MOST_PARAMETER;
    demand(parameters.every(isInRange), "its parameters are out of range");
    return { id, content, call, parameters };
  });
}

export function signedModel(fields, gateway) {
  return refusing("model", async () => {
    const model = fromBase64(fields.model);
    await checkSignature(gateway, "model", fromHex(await checksum(model)), fields.signature);
    return model;
  });
}

async function checkSignature(gateway, kind, signed, signature) {
  const statement = Uint8Array.of(...new TextEncoder().encode(`ebbtrace ${kind} `), ...signed);
  const point = fromHex(gateway.signing_key);
  const key = await crypto.subtle.importKey("raw", point, SCHEME, false, ["verify"]);
  const isSigned = await crypto.subtle.verify(SCHEME, key, fromBase64(signature), statement);
  demand(isSigned, "the coordinator did not sign it");
}

function demand(isSo, otherwise) {
  if (!isSo) throw new Error(otherwise);
}

function refusing(what, work) {
  return work().catch(({ message }) => {
    throw new Setback("refused", `The gateway's ${what} was refused: ${message}.`);
  });
}
