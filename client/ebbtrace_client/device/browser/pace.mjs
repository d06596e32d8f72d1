// When a device asks and sends, in seconds. Nothing here knows of its answers, or of the date.

const [FIRST_REST, LONGEST_BACKOFF] = [5, 300];
const [TO_COMPUTE, TO_SEND] = [15, [17, 23]];
const MODEL_EVERY = 120;

export const AT_ONCE = { computed: Infinity, sent: -Infinity };
export const monotonic = () => performance.now() / 1000;

function uniform(least, most) {
  return least + ((most - least) * crypto.getRandomValues(new Uint32Array(1))[0]) / 2 ** 32;
}

// Say when the work on the answers must end, and when the report is made and sent.
export function drawnTimes() {
  const now = monotonic();
  return { computed: now + TO_COMPUTE, sent: now + uniform(...TO_SEND) };
}

export class Pace {
  #backoff = FIRST_REST;
  #modelDue = -Infinity;

  // Wait as long as the gateway asked, and longer each time that nothing is gained.
  nextRest(askedRest, wentWell, hadRound) {
    let rest = askedRest ?? FIRST_REST;
    if (wentWell && (hadRound || askedRest)) this.#backoff = FIRST_REST;
    else {
      rest = Math.max(this.#backoff, rest);
      this.#backoff = Math.min(2 * this.#backoff, LONGEST_BACKOFF);
    }
    return rest * uniform(1, 1.5);
  }

  isModelDue() {
    const isDue = monotonic() >= this.#modelDue;
    if (isDue) this.#modelDue = monotonic() + MODEL_EVERY;
    return isDue;
  }
}

/** Wait until `moment`, or throw once `stopped` is signalled. This does not keep Node alive. */
export async function restUntil(moment, stopped) {
  stopped.throwIfAborted();
  if (moment <= monotonic()) return;
  await new Promise((resolve) => {
    const wake = () => (clearTimeout(timer), stopped.removeEventListener("abort", wake), resolve());
    const timer = setTimeout(wake, 1000 * (moment - monotonic()));
    timer.unref?.();
    stopped.addEventListener("abort", wake);
  });
  stopped.throwIfAborted();
}
