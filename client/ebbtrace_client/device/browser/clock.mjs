// From a device's clock, which may be wrong, to the model's own time.

export const DAY = 86400;
// Times may be this far out of order, as when an answer arrives late, and all be believed.
export const SLACK = 7 * DAY;
const [HOUR, PAPER_GRID] = [3600, 0.25];

// Turns Unix seconds into the model's own time.
export function clockAt(clock, time) {
  if (time === null || clock.kind === "answers") return clock;
  if (clock.latest === null) return { ...clock, latest: time };
  // A clock that has gone back gives no rest until it has caught up.
  const [seconds, latest] = [Math.max(time - clock.latest, 0), Math.max(time, clock.latest)];
  if (clock.kind === "days") return { ...clock, latest, reading: clock.reading + seconds / DAY };
  const logHours = clock.logHours + Math.log1p(seconds / HOUR);
  const onGrid = Math.round(logHours / PAPER_GRID) * PAPER_GRID;
  return { ...clock, latest, logHours, reading: Math.max(onGrid, clock.reading + PAPER_GRID) };
}

export function daysTo({ latest }, time) {
  return time === null || latest === null ? 0 : Math.max(time - latest, 0) / DAY;
}

// Find the answers whose clock was far ahead, because the times after them outvote them. An
// earlier time that agrees with the later ones has a vote too, so one is enough to undo one.
export function doubtedTurns(times) {
  const [turns, latest, doubted] = [[], [], []];
  let behind = [];
  times.forEach((time, turn) => {
    if (time === null) return;
    const agreeing = countUpTo(latest, time + SLACK);
    if (agreeing === latest.length) behind = [];
    behind.push([turn, time]);
    if (behind.length + (agreeing > 0) <= latest.length - agreeing) return;
    for (const outvoted of turns.splice(agreeing)) doubted.push(outvoted);
    latest.length = agreeing;
    for (const [believed, when] of behind.splice(0)) {
      turns.push(believed);
      latest.push(Math.max(when, latest.at(-1) ?? when));
    }
  });
  return doubted.sort((a, b) => a - b);
}

function countUpTo(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}
