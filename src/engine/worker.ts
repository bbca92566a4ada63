import pLimit from 'p-limit';
import { HOUR } from '../policy/duration.ts';
import { toShelflifeError } from '../policy/error.ts';
import { fingerprintOf } from '../policy/form.ts';
import { type Approve, covers } from './approval.ts';
import { Duty } from './duty.ts';
import { POLL, Roster } from './roster.ts';
import type { Runtime } from './runtime.ts';
import { Alarm, retry } from './waiting.ts';

const PULSE = 1000;

/** Keeps every policy up to date in the background, and shares them with the other workers on the database. */
export class Worker {
  readonly #core: Runtime;
  readonly #roster: Roster;
  readonly #duties = new Map<string, Duty>();
  readonly #alarm = new Alarm();
  readonly #inTurn = pLimit(1);
  #running: Promise<void> | undefined;
  #release: () => void = () => undefined;
  #stopped = false;

  constructor(core: Runtime) {
    this.#core = core;
    this.#roster = new Roster(core, () => this.#wakeAll());
  }

  /** Rejects if the database cannot be reached at all. Later faults are reported, and waited out. */
  async start(approve: Approve | undefined): Promise<void> {
    await this.#inTurn(async () => {
      await this.#core.settled();
      await retry(() => this.#tick(), { within: 3000, signal: this.#core.closing }).catch((error: unknown) => {
        // The application may be about to create it, as `records` does. If not, each policy says so.
        if (toShelflifeError(error).code !== 'NO_DATABASE') throw error;
      });
      const pulse = setInterval(() => void this.#pulse(), PULSE);
      const unwatch = this.#core.clock.onMove(() => this.#wakeAll());
      const unfollow = this.#core.book.onChange((declared) => {
        // Asking the brake about an edit can take minutes, in which the old form must not go on deleting.
        for (const duty of this.#outdated()) void duty.stop();
        // Whoever calls `update` follows up itself, after asking the brake; this is for what schemas declare.
        if (declared) void this.follow();
      });
      this.#release = () => {
        unfollow();
        clearInterval(pulse);
        unwatch();
      };
      this.#running = this.#run();
    });
    await this.follow(approve);
  }

  /** Brings the duties in line with the core's policies. */
  async follow(approve?: Approve): Promise<void> {
    await this.#inTurn(async () => {
      if (this.#stopped || !this.#running) return;
      for (let outdated = this.#outdated(); outdated.length > 0; outdated = this.#outdated()) {
        await Promise.all(outdated.map((duty) => duty.stop()));
        for (const { policy } of outdated) this.#duties.delete(policy.name);
      }
      for (const policy of this.#core.policies().filter(({ name }) => !this.#duties.has(name))) {
        this.#duties.set(policy.name, new Duty(this.#core, this.#roster, policy, covers(approve, policy)));
      }
      this.#alarm.ring();
    });
    await Promise.all([...this.#duties.values()].map(({ admitted }) => admitted));
  }

  /** For a later call of `start`: has the held policies that it covers ask the brake again, with approval. */
  async grant(approve: Approve | undefined): Promise<void> {
    await this.#inTurn(() => {
      const held = [...this.#duties.values()].filter(
        ({ policy, state }) => state !== 'active' && covers(approve, policy),
      );
      return Promise.all(held.map((duty) => duty.stop()));
    });
    await this.follow(approve);
  }

  /** Takes notice at once of a change that this process has made to a policy's entry. */
  async notice(name: string): Promise<void> {
    await this.#roster.reread(name);
    this.#duties.get(name)?.wake();
    this.#alarm.ring();
  }

  /** Finishes the steps in flight, then hands the leases over. */
  async stop(): Promise<void> {
    await this.#inTurn(async () => {
      await Promise.all([...this.#duties.values()].map((duty) => duty.stop()));
      this.#stopped = true;
      this.#release();
      this.#alarm.ring();
      await this.#running;
      // If the database is away, the leases run out by themselves.
      await this.#roster.leave().catch(() => undefined);
    });
  }

  async #run(): Promise<void> {
    let failure: string | undefined;
    let failures = 0;
    let nextExpiry = 0;
    for (await this.#alarm.sleep(POLL); !this.#stopped; await this.#alarm.sleep(POLL)) {
      try {
        await this.#tick();
        if (performance.now() >= nextExpiry) {
          await this.#core.history.expire(await this.#core.clock.now());
          nextExpiry = performance.now() + HOUR;
        }
        [failure, failures] = [undefined, 0];
      } catch (error) {
        const { code, message } = toShelflifeError(error);
        // An application that has just started may be about to create its database.
        if (code === 'NO_DATABASE' && failures++ < 3) continue;
        if (message !== failure) this.#core.fail(undefined, error);
        failure = message;
      }
    }
  }

  #tick(): Promise<void> {
    const policies = this.#core.policies();
    const duties = [...this.#duties.values()];
    return this.#roster.tick(
      {
        runs: policies.map(fingerprintOf),
        handles: policies.filter(({ name }) => this.#core.outbox.hasHandler(name)).map(fingerprintOf),
        reports: duties.flatMap((duty) => duty.report()),
      },
      duties.some((duty) => duty.report().length === 0),
    );
  }

  async #pulse(): Promise<void> {
    // With no clock there is no lateness to tell, and the heartbeat reports why.
    const now = await Promise.resolve(this.#core.clock.now()).catch(() => undefined);
    if (now !== undefined) for (const duty of this.#duties.values()) duty.pulse(now);
  }

  #outdated(): Duty[] {
    const inForce = new Set(this.#core.policies());
    return [...this.#duties.values()].filter(({ policy, stopped }) => stopped || !inForce.has(policy));
  }

  #wakeAll(): void {
    for (const duty of this.#duties.values()) duty.wake();
  }
}
