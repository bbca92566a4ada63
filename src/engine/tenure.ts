import { HOUR, MINUTE } from '../policy/duration.ts';
import type { Policy } from '../policy/policy.ts';
import type { DrainOptions } from './drain.ts';
import type { PolicyEntry } from './ledger.ts';
import { Lookout } from './lookout.ts';
import type { Courier } from './outbox/outbox.ts';
import type { Trouble } from './report.ts';
import type { Runtime } from './runtime.ts';
import { findStuck } from './stuck.ts';
import { unlessAborted } from './waiting.ts';
import { toTrouble } from './wording.ts';

/** A policy that is later than this is behind. */
export const BEHIND = MINUTE;

export function adviceWhenBehind(policy: Policy): string {
  if (policy.rate !== undefined) return 'Raise its `rate`, if the database can take it.';
  if (policy.window) return 'Widen its `window`, or raise its `concurrency`.';
  return 'If this is not a first backlog, raise its `concurrency` or move it to `partitions`.';
}

/** What runs only while this worker holds a policy's lease: its lookout, listener, courier and check-ups. */
export class Tenure {
  readonly lookout: Lookout;

  readonly #core: Runtime;
  readonly #policy: Policy;
  readonly #signal: AbortSignal;
  readonly #wake: () => void;
  #unwatch: (() => void) | undefined;
  #courier: Courier | undefined;
  #native: Trouble | undefined;
  #stuck: string | undefined;
  #nextCheckUp = 0;
  #behind = false;
  #shutUntil = Number.NEGATIVE_INFINITY;
  #ended = false;

  constructor(core: Runtime, policy: Policy, options: Pick<DrainOptions, 'signal' | 'lease'>, wake: () => void) {
    this.#core = core;
    this.#policy = policy;
    this.#signal = options.signal;
    this.#wake = wake;
    this.lookout = new Lookout(core, policy, options);
    core.events.emit('lease', { policy: policy.name, held: true });
  }

  get lastSuccess(): number | undefined {
    return this.lookout.lastSuccess;
  }

  /** What is wrong although deleting goes on. */
  get trouble(): Trouble | undefined {
    return this.#courier?.trouble ? toTrouble(this.#courier.trouble) : this.#native;
  }

  /** Call before each look. */
  async attend(entry: PolicyEntry): Promise<void> {
    const [core, policy] = [this.#core, this.#policy];
    await unlessAborted(core.prepare(policy), this.#signal);
    this.#unwatch ??= core.sweeper(policy).watch?.(this.#wake);
    if (core.feeds(policy, entry)) this.#courier ??= core.outbox.courier(policy);
    if (performance.now() < this.#nextCheckUp) return;
    this.#nextCheckUp = Number.POSITIVE_INFINITY;
    void core.checkUps(() => this.#checkUp(), this.#signal);
  }

  pulse(now: number, shut: boolean): void {
    // Records that waited for the window are late only from when it opened.
    if (shut) this.#shutUntil = now;
    const { overdue, lastSuccess } = this.lookout;
    const lateness = Math.max(0, now - Math.max(overdue ?? now, this.#shutUntil));
    const policy = this.#policy.name;
    this.#core.events.emit('pulse', { policy, lateness, lastSuccess });
    if (lateness > BEHIND === this.#behind) return;
    this.#behind = !this.#behind;
    this.#core.events.emit('behind', { policy, behind: this.#behind, lateness, hint: adviceWhenBehind(this.#policy) });
  }

  async end(): Promise<void> {
    this.#ended = true;
    this.#unwatch?.();
    await this.#courier?.stop();
    this.#core.events.emit('lease', { policy: this.#policy.name, held: false });
  }

  async #checkUp(): Promise<void> {
    const [core, policy] = [this.#core, this.#policy];
    if (this.#ended) return;
    const started = performance.now();
    try {
      this.#native = await core.checkNative(policy, false);
      const stuck = await findStuck(core, policy);
      const kinds = JSON.stringify(stuck.map(({ reason, fits }) => [reason, fits]).sort());
      if (kinds !== this.#stuck && !this.#ended) core.events.emit('stuck', { policy: policy.name, stuck });
      this.#stuck = kinds;
    } catch (error) {
      if (!this.#ended) core.fail(policy.name, error);
    }
    const pause = Math.max(core.store.tuning.billed ? 6 * HOUR : MINUTE, 200 * (performance.now() - started));
    this.#nextCheckUp = performance.now() + pause;
  }
}
