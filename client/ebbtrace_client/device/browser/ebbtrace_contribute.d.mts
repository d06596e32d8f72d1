// Types for ebbtrace_contribute.mjs.

import type { Bundle, Learner } from "./ebbtrace_device.mjs";

export interface Status {
  state:
    | "waiting"
    | "working"
    | "sent"
    | "spent"
    | "offline"
    | "ticket"
    | "refused"
    | "failed"
    | "stopped";
  /** A sentence on the state. */
  detail: string;
  /** The reports that this period's budget has paid for. */
  reports: number;
  /** What they cost, of a budget of 1. */
  spent: number;
  /** Whether `newest` gives a later model than the learner's. */
  hasNewModel: boolean;
}

/** A round, as the coordinator signed it. */
export interface Call {
  federation: string;
  gateway: string;
  run: string;
  round: number;
  attempt: number;
  task: string;
  cost: number;
  size: number;
  rotation: string;
  parameters: string;
}

export interface Options {
  /** The text that the gateway issued for this learner. */
  ticket: string;
  /** The npm modules @divviup/prio3 and hpke. */
  libraries: { prio3: { Prio3SumVec: unknown }; hpke: { CipherSuite: unknown } };
  /** A name for this learner alone, under which their budget is counted. In Node it is a folder. */
  store: string;
  /** This is called as a report is begun, after each attempt, and on stopping. */
  onStatus?: (status: Status) => unknown;
  /** With false, nothing runs until `step`. */
  background?: boolean;
  /** For tests: give a standard normal draw for each bit. */
  dither?: (bits: number, call: Call) => ArrayLike<number> | Promise<ArrayLike<number>>;
}

/** Nothing here throws. */
export interface Helper {
  readonly status: Status;
  /** Make one whole attempt now, with no wait before sending. */
  step(): Promise<Status>;
  /** Nothing is sent after this returns. Call `contribute` to begin again. */
  stop(): void;
}

/** Begin to send reports for `learner`, or for whichever learner that function gives. */
export function contribute(
  learner: Learner | (() => Learner | Promise<Learner>),
  options: Options,
): Promise<Helper>;

/** Give `bundle` with the model that `contribute` has kept in `store`, or else as it is. */
export function newest(bundle: Bundle, store: string): Promise<Bundle>;
