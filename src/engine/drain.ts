import { ShelflifeError, toShelflifeError } from '../policy/error.ts';
import type { Policy } from '../policy/policy.ts';
import { Lanes } from './lanes.ts';
import type { PolicyEntry } from './ledger.ts';
import { type Bar, barTo } from './permit.ts';
import { progressOf } from './progress.ts';
import { Rate } from './rate.ts';
import type { Runtime } from './runtime.ts';
import type { Pass, StepResult } from './sweeper.ts';
import type { Throttle } from './throttle.ts';
import { rest, retry, unlessAborted } from './waiting.ts';

export interface DrainOptions {
  readonly signal: AbortSignal;
  /** Deadlines before this may be left out. */
  readonly from?: number | undefined;
  /** For a worker: its id, as it deletes only while it holds the lease, and its way to read the policy's entry. */
  readonly lease?: { readonly id: string; freshEntry(name: string): Promise<PolicyEntry> };
  /** Runs after each step that is not the last, outside the step's slot. */
  between?(step: StepResult): Promise<void>;
}

/** `lost`: the lease has gone to another worker. */
export type DrainEnd = 'done' | 'stopped' | 'lost' | Bar;

interface Permit {
  readonly cutoff: number;
  readonly outbox: boolean;
  readonly bar: DrainEnd | undefined;
}

/** How long to go on retrying: briefly for a database that never answered, and past an election for one that did. */
const PATIENCE = { cold: 4000, warm: 30_000 };
const LAG_EVERY = 1000;

/**
 * Removes what one policy has expired by now, in bounded steps. Before each step it makes sure, from a reading only
 * moments old, that the policy is still approved, not paused, and this worker's. Steps of all policies queue for the
 * store's slots in turn, so that none starves.
 */
export class Drain {
  removed = 0;
  skipped = 0;
  /** Milliseconds spent on records that stayed. */
  wasted = 0;
  /** All deadlines up to here are gone, once `run` gives `done`. */
  cutoff = Number.POSITIVE_INFINITY;
  readonly partitions: string[] = [];

  readonly #core: Runtime;
  readonly #policy: Policy;
  readonly #options: DrainOptions;
  readonly #throttle: Throttle;
  readonly #lanes: Lanes;
  readonly #rate: Rate | undefined;
  readonly #progress: ReturnType<typeof progressOf>;
  #permit: { asked: number; answer: Promise<Permit> } | undefined;
  #lagAsked = performance.now();

  constructor(core: Runtime, policy: Policy, options: DrainOptions) {
    this.#core = core;
    this.#policy = policy;
    this.#options = options;
    this.#throttle = core.throttle(policy);
    this.#lanes = new Lanes(core.store.tuning.concurrency);
    this.#rate = policy.rate === undefined ? undefined : new Rate(core, policy.name, policy.rate);
    this.#progress = progressOf(core, policy);
  }

  async run(): Promise<DrainEnd> {
    const { signal } = this.#options;
    const retrying = (error: ShelflifeError): void =>
      this.#core.events.emit('failure', { policy: this.#policy.name, error, retrying: true });
    const attempt = async (): Promise<DrainEnd | undefined> => {
      const before = this.removed;
      try {
        return await this.#pass();
      } catch (error) {
        if (toShelflifeError(error).code === 'NO_INDEX') this.#core.unprepare(this.#policy);
        // Progress earns fresh patience, or a long backlog would use it up on faults that lie minutes apart.
        if (this.removed === before || !toShelflifeError(error).transient) throw error;
        retrying(toShelflifeError(error));
        await rest(50 + Math.random() * 100, signal);
        return undefined;
      }
    };
    try {
      for (;;) {
        const end = await retry(attempt, {
          within: this.removed > 0 ? PATIENCE.warm : PATIENCE.cold,
          signal,
          retrying,
        });
        if (end === 'done') this.#progress(this.removed, this.cutoff, true);
        if (end) return end;
      }
    } catch (error) {
      if (signal.aborted && error === signal.reason) return 'stopped';
      throw error;
    }
  }

  /** Gives nothing if it must start over: with smaller steps, or through the outbox now that there is a handler. */
  async #pass(): Promise<DrainEnd | undefined> {
    this.#permit = undefined;
    const { bar, outbox, cutoff } = await this.#ask();
    if (bar) return bar;
    this.cutoff = Math.min(this.cutoff, cutoff);
    await unlessAborted(this.#core.prepare(this.#policy), this.#options.signal);
    const pass = (await this.#core.remover(this.#policy, outbox)).pass(this.#options.from);

    const ends: (DrainEnd | 'again')[] = [];
    const failures: unknown[] = [];
    const over = new AbortController();
    const turn = async (): Promise<void> => {
      await this.#turn(pass, outbox).then(
        (end) => end && ends.push(end),
        (error: unknown) => failures.push(error),
      );
      if (ends.length + failures.length > 0) over.abort();
    };
    // Under a rate, more steps at once would only make its bursts sharper.
    const { concurrency = this.#rate && 1 } = this.#policy;
    const lane = async (_: unknown, place: number): Promise<void> => {
      while (!over.signal.aborted)
        await (place < (concurrency ?? this.#lanes.open()) ? turn() : rest(1000, over.signal));
    };
    // Most passes are one step, so the other lanes open only when there is more.
    await turn();
    await Promise.all(Array.from({ length: concurrency ?? this.#core.store.tuning.concurrency }, lane));
    if (failures.length > 0) throw failures[0];
    const end = ends.find((one) => one !== 'done') ?? 'done';
    return end === 'again' ? undefined : end;
  }

  async #turn(pass: Pass, outbox: boolean): Promise<DrainEnd | 'again' | undefined> {
    const { signal, between } = this.#options;
    const limit = Math.min(this.#throttle.size, this.#rate?.step ?? Number.POSITIVE_INFINITY);
    if (this.#rate) await rest(await this.#rate.book(limit), signal);
    const done = await this.#core.slots(() => this.#step(pass, outbox, limit));
    const unused = limit - (typeof done === 'string' ? 0 : done.step.removed);
    if (unused !== 0) await this.#rate?.book(-unused);
    if (typeof done === 'string') return done;
    if (!done.step.more) return 'done';
    this.#watchLag();
    await between?.(done.step);
    await rest(done.pause, signal);
    return undefined;
  }

  async #step(
    pass: Pass,
    outbox: boolean,
    limit: number,
  ): Promise<DrainEnd | 'again' | { step: StepResult; pause: number }> {
    if (this.#options.signal.aborted) return 'stopped';
    const permit = await this.#ask();
    if (permit.bar) return permit.bar;
    if (!this.#core.book.holds(this.#policy)) return 'stopped';
    if (permit.outbox !== outbox) return 'again';
    this.cutoff = Math.min(this.cutoff, permit.cutoff);

    const started = performance.now();
    const leave = this.#lanes.enter();
    let step: StepResult;
    try {
      step = await pass.step({ cutoff: this.cutoff, limit });
      leave(step.removed >= limit / 2 ? step.removed : 0);
    } catch (error) {
      leave(0);
      if (error instanceof ShelflifeError && error.code === 'TOO_BIG' && this.#throttle.halve(limit)) return 'again';
      throw error;
    }
    const took = step.took ?? performance.now() - started;
    const { removed, skipped = 0, partitions = [] } = step;
    this.removed += removed;
    this.skipped += skipped;
    this.wasted += removed === 0 ? took : (took * skipped) / (removed + skipped);
    this.partitions.push(...partitions);
    await this.#core.announce(this.#policy, step);
    this.#progress(this.removed, this.cutoff);
    return { step, pause: this.#throttle.noteStep(limit, step, took) };
  }

  #ask(): Promise<Permit> {
    const asked = performance.now();
    const { billed } = this.#core.store.tuning;
    // A worker's billed reads come from its listener, so only a sweep has to spare them.
    const life = billed && !this.#options.lease ? 1000 : 100;
    if (!this.#permit || asked - this.#permit.asked > life) this.#permit = { asked, answer: this.#read(asked) };
    return this.#permit.answer;
  }

  async #read(asked: number): Promise<Permit> {
    const { ledger, clock, store } = this.#core;
    const { lease } = this.#options;
    const reading = lease ? lease.freshEntry(this.#policy.name) : ledger.policy(this.#policy.name);
    const [entry, cutoff] = await Promise.all([reading, clock.cutoff(store.tuning.billed ? 300_000 : 200)]);
    this.#throttle.noteRoundTrip(performance.now() - asked);
    const bar = barTo(this.#policy, entry, cutoff) ?? (lease && entry.owner !== lease.id ? 'lost' : undefined);
    return { cutoff, bar, outbox: this.#core.feeds(this.#policy, entry) };
  }

  #watchLag(): void {
    if (performance.now() - this.#lagAsked < LAG_EVERY) return;
    this.#lagAsked = performance.now();
    this.#core.store.lag?.().then(
      (lag) => this.#throttle.noteLag(lag),
      () => this.#throttle.noteLag(),
    );
  }
}
