import { DAY, HOUR } from '../policy/duration.ts';
import type { Policy } from '../policy/policy.ts';
import type { Span } from '../policy/range.ts';
import { Drain, type DrainEnd, type DrainOptions } from './drain.ts';
import type { Runtime } from './runtime.ts';
import type { StepResult } from './sweeper.ts';

/** The longest that a worker goes without looking for what other writers have added. */
export const LOOK_AHEAD = 1000;
/** A timer may fire this much early, and its look still counts for the beat. */
const TIMER_SLACK = 5;
/** Deadlines are gathered into steps this far apart. */
const GATHER = 25;
/** A narrow look goes back this far, for writes that were still on their way. */
const OVERLAP = 2000;
/** Deep looks take at most one part in this many of the time. */
const THRIFT = 20;
/** Where reads are billed, each record that a deep look read in vain puts off the next by this much. */
const BILLED_DELAY = 180_000;

interface Look extends Span {
  readonly started: number;
  readonly earliest: number | undefined;
}

/**
 * Follows one policy's deadlines: asks for the earliest, removes what is due, and says how long to sleep.
 *
 * A deep look starts from the oldest record, and so finds back-dated writes. It is usually one index probe. It is
 * costly when many records must be read and left (spared by `where`, or ISO text that may carry an offset); then the
 * looks in between are narrow, and cover only the deadlines since the last.
 */
export class Lookout {
  /** The deadline of the oldest record known to be overdue. */
  overdue: number | undefined;
  /** When nothing was last overdue, by the database's clock. */
  lastSuccess: number | undefined;

  readonly #core: Runtime;
  readonly #policy: Policy;
  readonly #options: Pick<DrainOptions, 'signal' | 'lease'>;
  readonly #phase = Math.random() * LOOK_AHEAD;
  #seenTo: number | undefined;
  #deep = { at: Number.NEGATIVE_INFINITY, cost: 0, gap: 0 };
  #expecting = false;
  #emptyPasses = 0;
  #asideAt = 0;

  constructor(core: Runtime, policy: Policy, options: Pick<DrainOptions, 'signal' | 'lease'>) {
    this.#core = core;
    this.#policy = policy;
    this.#options = options;
  }

  /** Gives the milliseconds until the next turn, or why deleting has stopped. */
  async turn(): Promise<number | Exclude<DrainEnd, 'done'>> {
    const look = (): Promise<Look> => this.#look();
    // A look for a deadline that is known to be near does not wait behind those made on the off chance.
    const { started, cutoff, from, earliest } = await (this.#expecting ? look() : this.#core.idleLooks(look));
    const looked = performance.now() - started;
    this.#expecting = earliest !== undefined && earliest < cutoff + LOOK_AHEAD;

    if (earliest === undefined || earliest > cutoff) {
      this.#caughtUp(cutoff);
      if (from === undefined) this.#noteDeep(started, looked, 0);
      const nextDeep = this.#deep.at + Math.max(this.#deep.gap, LOOK_AHEAD) - started;
      return Math.min((earliest ?? Number.POSITIVE_INFINITY) - cutoff, this.#untilBeat(started), nextDeep) - looked;
    }

    this.overdue = earliest;
    const between = (step: StepResult): Promise<void> => this.#between(step, from === undefined);
    const drain = new Drain(this.#core, this.#policy, { ...this.#options, from, between });
    const end = await drain.run();
    if (end !== 'done') return end;
    this.#caughtUp(drain.cutoff);
    if (from === undefined) this.#noteDeep(started, looked + drain.wasted, drain.skipped);
    // A record that looks due and will not go must not make the worker spin.
    this.#emptyPasses = drain.removed > 0 ? 0 : this.#emptyPasses + 1;
    const longest = this.#core.store.tuning.billed ? 60_000 : LOOK_AHEAD;
    return Math.min(GATHER * 2 ** Math.max(0, this.#emptyPasses - 2), longest) - (performance.now() - started);
  }

  async #look(): Promise<Look> {
    this.#options.signal.throwIfAborted();
    const started = performance.now();
    const cutoff = await this.#cutoff();
    const from = started < this.#deep.at + this.#deep.gap ? this.#narrowFrom(cutoff) : undefined;
    return { started, cutoff, from, earliest: await this.#core.sweeper(this.#policy).earliest({ cutoff, from }) };
  }

  /** Each policy looks at its own moment of the second, or hundreds would look at once and hold up what is due. */
  #untilBeat(now: number): number {
    return LOOK_AHEAD + TIMER_SLACK - ((now + this.#phase + TIMER_SLACK) % LOOK_AHEAD);
  }

  #cutoff(): Promise<number> {
    return this.#core.clock.cutoff(this.#core.clock.life);
  }

  /** After the clock has jumped, only a deep look will do. */
  #narrowFrom(cutoff: number): number | undefined {
    const seenTo = this.#seenTo;
    return seenTo !== undefined && seenTo < cutoff + OVERLAP / 2 && seenTo > cutoff - HOUR
      ? seenTo - OVERLAP
      : undefined;
  }

  #caughtUp(cutoff: number): void {
    this.#seenTo = cutoff;
    this.lastSuccess = cutoff;
    this.overdue = undefined;
  }

  #noteDeep(at: number, cost: number, skipped: number): void {
    const billed = this.#core.store.tuning.billed ? Math.min(skipped * BILLED_DELAY, DAY) : 0;
    // One slow answer is chance, unless records were read in vain; two in a row are the look's own cost.
    this.#deep = { at, cost, gap: Math.max(THRIFT * (skipped > 0 ? cost : Math.min(cost, this.#deep.cost)), billed) };
  }

  /** While a deep pass wades through records that stay, those that fall due meanwhile do not wait for it. */
  async #between({ removed, skipped = 0, deadlines }: StepResult, deep: boolean): Promise<void> {
    this.overdue = removed > 0 ? (deadlines[0] ?? this.overdue) : undefined;
    if (!deep || skipped <= removed || performance.now() < this.#asideAt || this.#core.store.tuning.billed) return;
    this.#asideAt = Number.POSITIVE_INFINITY;
    try {
      const cutoff = await this.#cutoff();
      const drain = new Drain(this.#core, this.#policy, { ...this.#options, from: this.#narrowFrom(cutoff) ?? cutoff });
      if ((await drain.run()) === 'done') this.#seenTo = drain.cutoff;
    } finally {
      this.#asideAt = performance.now() + GATHER;
    }
  }
}
