// From a device's clock, which may be wrong, to the model's own time.

export const DAY = 86400;
// Times may be this far out of order, as when an answer arrives late, and all be believed.
export const SLACK = 7 * DAY;
const [HOUR, PAPER_GRID] = [3600, 0.25];
// A clock that falls back to before this has been reset, however many answers it then times.
const YEAR_2001 = 1e9;

// Turns Unix seconds into the model's own time.
export function clockAt(clock, time) {
  if (time === null) return clock;
  if (clock.latest === null) return { ...clock, latest: time };
  // A clock that has gone back gives no rest until it has caught up.
  const [seconds, latest] = [Math.max(time - clock.latest, 0), Math.max(time, clock.latest)];
  if (clock.kind === "answers") return { ...clock, latest };
  if (clock.kind === "days") return { ...clock, latest, reading: clock.reading + seconds / DAY };
  const logHours = clock.logHours + Math.log1p(seconds / HOUR);
  const onGrid = Math.round(logHours / PAPER_GRID) * PAPER_GRID;
  return { ...clock, latest, logHours, reading: Math.max(onGrid, clock.reading + PAPER_GRID) };
}

export function daysTo({ latest }, time) {
  return time === null || latest === null ? 0 : Math.max(time - latest, 0) / DAY;
}

// Find the answers whose clock was ahead: those outside the longest chain of times in order. Of
// chains that are equally long, the one with the newest answer wins, and then the older ones.
// A time that repeats counts once, so reading at a time and then answering at it agree.
export function doubtedTurns(times) {
  const timed = times.filter((time) => time !== null);
  if (timed.every((time, n) => !n || timed[n - 1] <= time)) return [];
  const byLength = [];
  times.forEach((time, turn) => {
    if (time === null || (time < YEAR_2001 && byLength[0]?.[0].latest >= YEAR_2001)) return;
    if (time === times[turn - 1]) return;
    const length = firstWhere(byLength, (chains) => chains.at(-1).latest > time + SLACK);
    const chains = byLength[length - 1] ?? [];
    const before = chains[firstWhere(chains, ({ latest }) => latest <= time + SLACK)];
    (byLength[length] ??= []).push({
      latest: Math.max(time, before?.latest ?? time),
      turn,
      before,
    });
  });

  const believed = new Set();
  for (let chain = byLength.at(-1)?.at(-1); chain; chain = chain.before) believed.add(chain.turn);
  // A time that is behind gives no rest anyway.
  let latest = -Infinity;
  return times.flatMap((time, turn) => {
    if (time === null || time <= latest) return [];
    if (!believed.has(turn)) return [turn];
    latest = time;
    return [];
  });
}

// Bisect a list in which `test` fails for the first entries, and holds for all the others.
function firstWhere(list, test) {
  let [low, high] = [0, list.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(list[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}
