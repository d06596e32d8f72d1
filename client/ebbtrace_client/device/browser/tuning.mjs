// Fitting a learner's personal values, and deciding whether their answers bear them out.

import { STUDY } from "./arguments.mjs";
import { dot, plus, sum } from "./tensors.mjs";

const WORTH_A_CHANGE = 1;

// Give the outcome, the gain over the shared values, and the values to use from now on.
export async function tuned(history, own) {
  const [settings, earlier] = [history.bundle.manifest.tuning, own.personal];
  const scores = history.answers.map(({ correct }) => correct).filter((score) => score !== STUDY);
  if (scores.length < settings.least_answers) return ["too few answers", null, earlier];
  const [shared, wasTuned] = [earlier.map(() => 0), earlier.some(Boolean)];
  const { losses } = await history.runThrough(shared);
  history.counted = areMovable(history.answers);
  const [overall, untuned] = [sum(losses), sum(losses.filter((_, turn) => history.counted[turn]))];
  const widths = Object.values(settings.widths);
  const widened = (vector) => vector.map((value, index) => value * widths[index]);
  // The loss and the prior's penalty, in units of the prior.
  const objective = async (point) => {
    const acting = own.acting(widened(point));
    const { loss, gradient } = await history.lossAndGradient(acting, history.answers.length);
    // Beyond what rests can show, `forgetting` moves nothing.
    gradient[own.forgettingAt] *= Math.abs(acting[own.forgettingAt]) < own.claims().mostForgetting;
    return [loss + dot(point, point) / 2, plus(widened(gradient), point)];
  };
  const from = earlier.map((value, index) => value / widths[index]);
  const [point, before, after] = await minimise(objective, from, settings);
  // A model that a weighted coin beats has found out nothing about how this learner learns.
  // The answers that do not count keep their shared forecasts, whose loss is taken off the coin's.
  const coin = lossOfACoin(scores) - (overall - untuned);
  // On concepts that the model does not know, the shared values have little to speak for them.
  const isKnown = ({ concepts }) => concepts.every((name) => history.bundle.places.has(name));
  const isAtHome = history.answers.filter(isKnown).length > history.answers.length / 2;
  const leastGain = isAtHome ? settings.least_gain : 0;
  if (after < Math.min(untuned - leastGain, coin, before - WORTH_A_CHANGE)) {
    return ["tuned", untuned - after, own.acting(widened(point))];
  }
  if (wasTuned && before < Math.min(untuned, coin)) return ["kept", untuned - before, earlier];
  return [wasTuned ? "dropped" : "no gain", untuned - after, shared];
}

// Find the answers whose forecasts the values may move: those on concepts answered before.
function areMovable(answers) {
  const answered = new Set();
  return answers.map(({ concepts, correct }) => {
    if (correct === STUDY) return false;
    const isMovable = concepts.every((name) => answered.has(name));
    for (const name of concepts) answered.add(name);
    return isMovable;
  });
}

function lossOfACoin(scores) {
  const sides = [sum(scores), scores.length - sum(scores)].filter((count) => count > 0);
  return -sum(sides.map((count) => count * Math.log(count / scores.length)));
}

// Minimise by BFGS in a trust region. Gives the point, and the first and last value.
async function minimise(objective, point, settings) {
  let [value, gradient] = await objective(point);
  let [radius, inverseHessian] = [1, point.map((_, i) => point.map((_, j) => Number(i === j)))];
  const first = value;
  for (let turn = 0; turn < settings.most_steps; turn++) {
    const direction = inverseHessian.map((row) => -dot(row, gradient));
    if (!(-dot(gradient, direction) > settings.tolerance)) break;
    const step = direction.map((x) => x * Math.min(1, radius / Math.hypot(...direction)));
    const [newValue, newGradient] = await objective(plus(point, step));
    const change = newGradient.map((x, index) => x - gradient[index]);
    const bend = dot(step, change);
    if (bend > 0) {
      const bent = inverseHessian.map((row) => dot(row, change));
      const stretch = 1 + dot(change, bent) / bend;
      inverseHessian = inverseHessian.map((row, i) =>
        row.map((x, j) => x + (step[i] * (stretch * step[j] - bent[j]) - bent[i] * step[j]) / bend),
      );
    }
    if (newValue < value) [point, value, gradient] = [plus(point, step), newValue, newGradient];
    else radius = Math.hypot(...step) / 2;
  }
  return [point, first, value];
}
