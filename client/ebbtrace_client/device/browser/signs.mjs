// One bit for each entry of a vector, as in ebbtrace/reports/signs.py.

export const LEAST_BITS = 2 ** 8;
export const MOST_BITS = 2 ** 16;
const [PASSES, DIGEST_BITS] = [2, 256];

export function bitsFor(size) {
  let bits = LEAST_BITS;
  while (bits < size) bits *= 2;
  return bits;
}

/**
 * Cut `vector` to length 1, rotate it by the bytes of `seed`, and give its signs as 0 and 1.
 * `dither` has a standard normal draw for each bit. A vector that is not finite gives pure dither.
 */
export async function signsOf(vector, seed, dither) {
  const bits = bitsFor(vector.length);
  if (dither.length !== bits) {
    throw new RangeError(`The dither has ${dither.length} draws, and must have ${bits}.`);
  }
  const length = Math.sqrt(vector.reduce((sum, entry) => sum + entry * entry, 0));
  const turned = new Float64Array(bits);
  let lacking = 1;
  if (Number.isFinite(length)) {
    vector.forEach((entry, place) => (turned[place] = entry / Math.max(length, 1)));
    lacking -= Math.min(length, 1) ** 2;
  }
  await rotate(turned, seed);
  const spread = Math.sqrt(lacking / bits);
  return Uint8Array.from(turned, (entry, place) => entry + spread * dither[place] > 0);
}

async function rotate(vector, seed) {
  const flips = await flipsOf(seed, PASSES * vector.length);
  for (let pass = 0, bit = 0; pass < PASSES; pass++) {
    for (let place = 0; place < vector.length; place++, bit++) {
      if ((flips[bit >> 3] >> (bit & 7)) & 1) vector[place] *= -1;
    }
    hadamard(vector);
  }
}

// This expands `seed` by SHA-256 with a counter.
async function flipsOf(seed, bits) {
  const digests = Array.from({ length: bits / DIGEST_BITS }, async (_, count) => {
    const input = Uint8Array.of(...seed, count >> 24, count >> 16, count >> 8, count);
    return [...new Uint8Array(await crypto.subtle.digest("SHA-256", input))];
  });
  return (await Promise.all(digests)).flat();
}

// Sylvester's orthonormal matrix, in place.
function hadamard(vector) {
  for (let half = 1; half < vector.length; half *= 2) {
    for (let start = 0; start < vector.length; start += 2 * half) {
      for (let place = start; place < start + half; place++) {
        const [first, second] = [vector[place], vector[place + half]];
        vector[place] = (first + second) * Math.SQRT1_2;
        vector[place + half] = (first - second) * Math.SQRT1_2;
      }
    }
  }
}
