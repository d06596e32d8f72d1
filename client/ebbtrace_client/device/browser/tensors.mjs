// The little arithmetic that the runtime does itself, and the tensors that it passes to graphs.

export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const dot = (left, right) => sum(left.map((value, index) => value * right[index]));
export const plus = (left, right) => left.map((value, index) => value + right[index]);
export const byName = (like, value) =>
  Object.fromEntries(Object.keys(like).map((n) => [n, value(n)]));
export const carried = (values, state) => byName(state, (name) => values[`next_${name}`]);

export function floats(values) {
  return { type: "float32", data: new Float32Array(values), dims: [values.length] };
}

export function integers(values) {
  const data = new BigInt64Array(values.length);
  values.forEach((value, index) => (data[index] = BigInt(value)));
  return { type: "int64", data, dims: [values.length] };
}

export function zeros(...dims) {
  return { type: "float32", data: new Float32Array(dims.reduce((a, b) => a * b)), dims };
}

// A [1, K, ...] tensor grown to `places` concepts, the new ones being copies of `source`.
export function withCopies({ data, dims: [, known, ...rest] }, source, places) {
  const [grown, width] = [zeros(1, places, ...rest), data.length / known];
  grown.data.set(data);
  for (let place = known; place < places; place++) {
    grown.data.copyWithin(place * width, source * width, (source + 1) * width);
  }
  return grown;
}

// The first `places` concepts of a [1, K, ...] tensor.
export function firstPlaces({ type, data, dims: [, known, ...rest] }, places) {
  return { type, data: data.slice(0, (data.length / known) * places), dims: [1, places, ...rest] };
}

// A tensor of one row for each of `rows`, which are arrays of one length.
export function stacked(rows) {
  const tensor = zeros(rows.length, rows[0].length);
  rows.forEach((row, index) => tensor.data.set(row, index * row.length));
  return tensor;
}

// The rows along a tensor's last axis, which share its data.
export function rowsOf({ data, dims }) {
  const width = dims.at(-1);
  const row = (_, n) => data.subarray(n * width, (n + 1) * width);
  return Array.from({ length: data.length / width }, row);
}
