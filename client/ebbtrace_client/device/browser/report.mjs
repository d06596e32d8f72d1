// A report, in the bytes of ebbtrace/reports/report.py:
//
//   call id | report id | public share | coordinator's input share, sealed | gateway's input share

import { MOST_BITS, bitsFor } from "./signs.mjs";

const INFO = new TextEncoder().encode("ebbtrace report 1 ");

/**
 * Share `signs` between the gateway and the coordinator. `call` and `sealingKey` are bytes, and
 * `prio3` and `hpke` are the npm modules @divviup/prio3 and hpke.
 */
export async function makeReport({ prio3, hpke }, call, signs, sealingKey) {
  const vdaf = vdafFor(prio3, signs.length);
  const [reportId, random] = [vdaf.nonceSize, vdaf.randSize].map((size) =>
    crypto.getRandomValues(new Uint8Array(size)),
  );
  const { publicShare, inputShares } = await vdaf.shard(Array.from(signs), reportId, random);
  const [forGateway, forCoordinator] = inputShares.map((share) => vdaf.encodeInputShare(share));
  const callId = new Uint8Array(await crypto.subtle.digest("SHA-256", call));
  const header = hpke.concat(callId, reportId, vdaf.encodePublicShare(publicShare));
  const suite = new hpke.CipherSuite(
    hpke.KEM_DHKEM_X25519_HKDF_SHA256,
    hpke.KDF_HKDF_SHA256,
    hpke.AEAD_AES_128_GCM,
  );
  const key = await suite.DeserializePublicKey(sealingKey);
  const sealed = await suite.Seal(key, forCoordinator, { info: hpke.concat(INFO, header) });
  return hpke.concat(header, sealed.encapsulatedSecret, sealed.ciphertext, forGateway);
}

function vdafFor(prio3, bits) {
  if (bits !== bitsFor(bits) || bits > MOST_BITS) {
    throw new RangeError(`A report has a power of two of signs, up to ${MOST_BITS}, not ${bits}.`);
  }
  const calls = 2 ** Math.floor(Math.log2(bits) / 2) - 1;
  const chunkLength = Math.ceil(bits / calls);
  return new prio3.Prio3SumVec({ shares: 2, length: bits, bits: 1, chunkLength });
}
