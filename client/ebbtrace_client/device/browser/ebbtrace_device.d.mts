// Types for ebbtrace_device.mjs. Times are Unix seconds: Date.now() / 1000.

/** A mistake in what was given. The message names the cause and the fix. */
export class InputError extends Error {}

export interface Support {
  supported: boolean;
  reasons: string[];
}

export type Bytes = ArrayBuffer | ArrayBufferView;

/** An exported model, checked and loaded. Learners can share one. */
export class Bundle {
  private constructor();
  /** Load from a folder's address, its path in Node, or a function from a file's name to bytes. */
  static load(
    ort: { InferenceSession: unknown; Tensor: unknown },
    source: string | URL | ((name: string) => Bytes | Promise<Bytes>),
  ): Promise<Bundle>;
  /** Give a bundle of this course with a gateway's model. This checks no signature. */
  withModel(data: Bytes): Promise<Bundle>;
  /** A checksum that changes whenever the model does. */
  readonly id: string;
  readonly manifest: { concepts: string[]; [key: string]: unknown };
  /** Whether the model's data support each part. */
  readonly verdict: { forgetting: Support; transfer: Support };
  /** The concepts of each question, in the order of the course. */
  readonly questions: ReadonlyMap<string, readonly string[]>;
  /** What comes before each concept, in the order of the course. */
  readonly prerequisites: ReadonlyMap<string, readonly string[]>;
  /** Give a question's text and its right answers, if the curriculum has them. */
  wording(item: string | null): { text: string; answers: string[] } | null;
}

export interface When {
  /** Without a time there is no rest since the last answer. */
  time?: number | null;
}

export interface AnswerOptions extends When {
  /** How much practice the answer is: 0 for a test, and 1 by default. */
  intensity?: number;
}

export interface AdviceOptions extends When {
  /** A concept is due when its chance falls below this. The default is 0.7. */
  target?: number;
  /** The learner's seconds east of UTC, which say when days end. The default is the device's. */
  utcOffset?: number | null;
}

export interface ChoiceOptions extends When {
  /** Names of the bundle's questions, or pairs. The default is all of the bundle's. */
  questions?: Iterable<string | readonly [string | null, readonly string[]]> | null;
  /** A concept is due when its chance falls below this. The default is 0.7. */
  target?: number;
}

/** A score from 0 to 1, or "study" for practice without an answer. */
export type Score = number | boolean | "study";

export interface Answer {
  item: string | null;
  concepts: string[];
  correct: number | "study";
  time: number | null;
  intensity: number;
}

/** How a learner stands on one concept. Most of this is also in `ebbtrace mastery`. */
export interface Standing {
  chance: number;
  /** The ends of an 80% interval around the chance. */
  low: number;
  high: number;
  mastery: number;
  answers: number;
  stuck: boolean;
  /** Whether the concept is due now: it is below the target, or its assumed interval is over. */
  due: boolean;
  /** Whether it is due now, or its chance will be below the target within a week. */
  review: boolean;
  /** Null if it was never practised, is measured to be safe for a year, or has no times. */
  reviewInDays: number | null;
  /** That day, such as "2027-03-04". */
  reviewOn: string | null;
  /** Whether that day comes from a measured rate of forgetting, or an assumed one. */
  reviewBasis: "measured" | "assumed" | null;
}

export type Personal = Record<string, number>;

export interface Tuning {
  outcome: "tuned" | "kept" | "dropped" | "no gain" | "too few answers";
  /** The fall in summed log loss from the shared values, less the prior's penalty. */
  gain: number | null;
  personal: Personal;
}

/** One learner. Calls take effect in the order in which they were made, awaited or not. */
export class Learner {
  private constructor();
  /** Start a learner, or restore one from the text that `save` gave. */
  static open(bundle: Bundle, state?: string | null): Promise<Learner>;
  /** Restore a learner from what `toBytes` gave, in either language. */
  static fromBytes(bundle: Bundle, data: Bytes): Promise<Learner>;
  /** Give the learner's whole state, which holds every answer. */
  toBytes(): Promise<Uint8Array>;
  /** Give the same as text. */
  save(): Promise<string>;
  /** The number of answers. */
  readonly length: number;
  readonly bundle: Bundle;
  /** A copy of the answers so far. */
  readonly answers: Answer[];
  record(
    item: string | null,
    concepts: readonly string[],
    correct: Score,
    options?: AnswerOptions,
  ): Promise<void>;
  /** Take the last answer back, and give it. The personal values stay. */
  undo(): Promise<Answer>;
  /** Forecast the chance of a right answer to one question. */
  predict(
    item: string | null,
    concepts: readonly string[],
    options?: AnswerOptions,
  ): Promise<number>;
  /** Forecast each pair of an item and its concepts, as if it were the next question. */
  predictMany(
    questions: Iterable<readonly [string | null, readonly string[]]>,
    options?: When,
  ): Promise<number[]>;
  /** Give the share of each concept's questions that the learner would get right at that time. */
  chances(options?: When): Promise<Map<string, number>>;
  /** Give what would be left of each chance after another week without practice. */
  mastery(options?: When): Promise<Map<string, number>>;
  /** Give each concept's chance with its interval, and the day to review it. */
  outlook(options?: AdviceOptions): Promise<Map<string, Standing>>;
  /** Choose the item to ask next, and give its concepts. It is null if no question has a name. */
  nextQuestion(options?: ChoiceOptions): Promise<[string | null, string[]]>;
  /** List the concepts: stuck, then due, then the others, and last those never practised. */
  practiseNext(options?: AdviceOptions): Promise<string[]>;
  /** The learner's own values, which are all 0 while the shared model applies. */
  readonly personal: Personal;
  /** Fit the personal values, and use them if the learner's answers bear them out. */
  tune(): Promise<Tuning>;
  /** Use values that were tuned elsewhere. Any that are left out go back to 0. */
  usePersonal(personal: Personal): Promise<void>;
  /** Give the ODE's summed log loss on the first `answers`, and its gradient in `personal`. */
  lossAndGradient(
    personal: readonly number[],
    answers?: number,
  ): Promise<{ loss: number; gradient: number[] }>;
}
