import { setMaxListeners } from 'node:events';
import { HOUR, MINUTE } from '../policy/duration.ts';
import { toShelflifeError } from '../policy/error.ts';
import { fingerprintOf } from '../policy/form.ts';
import type { Policy } from '../policy/policy.ts';
import { isApproved } from './approval.ts';
import type { WorkerEntry } from './ledger.ts';
import { LOOK_AHEAD } from './lookout.ts';
import { barTo } from './permit.ts';
import type { Hold, PolicyState, Trouble } from './report.ts';
import type { Roster } from './roster.ts';
import type { Runtime } from './runtime.ts';
import { Tenure } from './tenure.ts';
import { Alarm, unlessAborted } from './waiting.ts';
import { toTrouble } from './wording.ts';

const UNTIL_WOKEN = Number.POSITIVE_INFINITY;

/**
 * What a worker does about one policy. Each turn goes down this list, and stops at the first that applies:
 *
 *   held     not approved: ask the brake again when the ledger changes, and now and then
 *   paused   wait for the ledger to change
 *   active   another worker has the lease: wait for the ledger to change
 *   waiting  outside the window: go on delivering, and look at the clock every second
 *   active   remove what is due, and sleep until the next deadline
 *
 * A turn that throws makes it `failed` or `blocked`, and the next comes after a growing, jittered pause. An active
 * policy is forgiven one transient error, such as a lost connection or an index that another worker is building.
 */
export class Duty {
  readonly policy: Policy;
  /** Resolves once the policy is known to be approved, held or failing. */
  readonly admitted: Promise<void>;
  state: PolicyState | undefined;

  readonly #core: Runtime;
  readonly #roster: Roster;
  readonly #alarm = new Alarm();
  readonly #stop = new AbortController();
  readonly #running: Promise<void>;
  #granted: boolean;
  #checked = false;
  #held: { hold: Hold; against: string | undefined; until: number } | undefined;
  #tenure: Tenure | undefined;
  #error: Trouble | undefined;

  constructor(core: Runtime, roster: Roster, policy: Policy, granted: boolean) {
    this.#core = core;
    this.#roster = roster;
    this.policy = policy;
    this.#granted = granted;
    setMaxListeners(0, this.#stop.signal);
    let admit = (): void => undefined;
    this.admitted = new Promise((resolve) => {
      admit = resolve;
    });
    this.#running = this.#run(admit);
  }

  get stopped(): boolean {
    return this.#stop.signal.aborted;
  }

  wake(): void {
    this.#alarm.ring();
  }

  /** Finishes the steps in flight. */
  async stop(): Promise<void> {
    this.#stop.abort();
    this.wake();
    await this.#running;
  }

  /** For the heartbeat, from the worker that holds the lease. */
  report(): WorkerEntry['reports'] {
    if (!this.#tenure || !this.state) return [];
    const { lastSuccess } = this.#tenure;
    return [
      {
        policy: this.policy.name,
        state: this.state,
        lastSuccess,
        ...this.#core.tally(this.policy).read(),
        error: this.#error,
      },
    ];
  }

  pulse(now: number): void {
    this.#tenure?.pulse(now, this.state === 'waiting');
  }

  async #run(admit: () => void): Promise<void> {
    const { signal } = this.#stop;
    let reported: string | undefined;
    for (let failures = 0; !signal.aborted; ) {
      let delay: number;
      try {
        delay = await this.#turn(admit);
        [failures, reported] = [0, undefined];
      } catch (thrown) {
        if (signal.aborted) break;
        const error = toShelflifeError(thrown);
        const trouble = toTrouble(error);
        // An application that has just started may be about to create its collection.
        const absent = trouble.code === 'NO_COLLECTION' || trouble.code === 'NO_DATABASE';
        if (error.transient && failures === 0 && this.state === 'active') {
          this.#core.events.emit('failure', { policy: this.policy.name, error, retrying: true });
        } else {
          if (trouble.message !== reported && !(absent && failures < 3)) {
            reported = trouble.message;
            this.#core.fail(this.policy.name, error);
          }
          if (this.state === 'failed') this.#core.events.emit('retried', { policy: this.policy.name, error });
          this.#enter(trouble.code === 'OUTBOX_FULL' ? 'blocked' : 'failed', trouble);
        }
        // The collection or its index may be what has gone.
        this.#checked = false;
        this.#core.unprepare(this.policy);
        const longest = this.#core.store.tuning.billed ? 5 * MINUTE : absent ? 1000 : 5000;
        delay = Math.min(200 * 2 ** failures++, longest) * (0.5 + Math.random() / 2);
      }
      admit();
      if (!signal.aborted) await this.#alarm.sleep(delay);
    }
    admit();
    await this.#resign();
  }

  async #turn(admit: () => void): Promise<number> {
    const { policy } = this;
    const { signal } = this.#stop;
    if (!this.#checked || !isApproved(this.#roster.entry(policy.name), policy)) {
      const held = await unlessAborted(this.#admit(), signal);
      if (held) return this.#standDown('held', held.until - performance.now());
    }
    admit();
    if (this.#roster.entry(policy.name).paused) return this.#standDown('paused', UNTIL_WOKEN);
    if (!(await this.#roster.holds(policy))) return this.#standDown('active', UNTIL_WOKEN);

    this.#tenure ??= new Tenure(this.#core, policy, { signal, lease: this.#roster }, () => this.wake());
    const entry = this.#roster.entry(policy.name);
    await this.#tenure.attend(entry);
    if (barTo(policy, entry, await this.#core.clock.now()) === 'waiting') {
      this.#enter('waiting', this.#tenure.trouble);
      return LOOK_AHEAD;
    }
    if (this.state !== 'failed' && this.state !== 'blocked') this.#enter('active', this.#tenure.trouble);
    const next = await this.#tenure.lookout.turn();
    if (typeof next !== 'number') return 10;
    this.#enter('active', this.#tenure.trouble);
    return next;
  }

  async #admit(): Promise<{ until: number } | undefined> {
    const { approvals, store } = this.#core;
    const { policy } = this;
    const started = performance.now();
    const against = this.#roster.entry(policy.name).approved?.fingerprint;
    const waitsForRival = this.#granted && this.#held !== undefined;
    if (this.#held && this.#held.against === against && started < this.#held.until && !waitsForRival) return this.#held;

    // An approval left in the start-up command must not let a restarted old worker overrule newer ones that still run.
    const former = this.#roster.entry(policy.name).superseded?.includes(fingerprintOf(policy)) === true;
    const granted = this.#granted && !(former && (await approvals.hasRival(policy)));
    const hold = await approvals.admit(policy, granted);
    const pause = Math.max(store.tuning.billed ? 6 * HOUR : MINUTE, 100 * (performance.now() - started));
    this.#held = hold && { hold, against, until: started + pause };
    if (hold) return this.#held;
    this.#granted = false;
    await this.#core.register(policy);
    await this.#roster.reread(policy.name);
    this.#checked = true;
    return undefined;
  }

  async #standDown(state: PolicyState, delay: number): Promise<number> {
    await this.#resign();
    this.#enter(state, undefined);
    return delay;
  }

  async #resign(): Promise<void> {
    const tenure = this.#tenure;
    this.#tenure = undefined;
    await tenure?.end();
  }

  #enter(state: PolicyState, error: Trouble | undefined): void {
    const previous = this.state;
    if (state === previous && error?.message === this.#error?.message) return;
    [this.state, this.#error] = [state, error];
    const hold = state === 'held' ? this.#held?.hold : undefined;
    this.#core.events.emit('state', { policy: this.policy.name, state, previous, hold, error });
  }
}
