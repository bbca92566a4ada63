import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import { fingerprintOf } from '../policy/form.ts';
import type { Policy } from '../policy/policy.ts';
import { isLive, leaseTimes, preferredOwner } from './lease.ts';
import { LIVE, type PolicyEntry, type Snapshot, toSnapshot, type WorkerEntry, workerKey } from './ledger.ts';
import type { Runtime } from './runtime.ts';

/** How often a worker looks for changes while it has company, or waits for approval or a resume. */
export const POLL = 500;
const STALL = 4 * POLL;

export type Duties = Pick<WorkerEntry, 'runs' | 'handles' | 'reports'>;

/**
 * One worker's place among the others: its heartbeat, its view of the ledger, and its leases. A lease is the `owner`
 * in a policy's entry, and lasts as long as the owner's heartbeat, so one write renews them all. Leases only prevent
 * wasted work: safety comes from the delete.
 */
export class Roster {
  readonly id = randomUUID();
  readonly #core: Runtime;
  readonly #changed: () => void;
  #policies = new Map<string, PolicyEntry>();
  #workers: Snapshot['workers'] = new Map();
  #live = new Map<string, WorkerEntry>();
  #preferred = new Map<string, string | undefined>();
  #signature = '';
  #startedAt: number | undefined;
  #announced = '';
  #unwatch: (() => void) | undefined;
  // Monotonic times.
  #renewed = Number.NEGATIVE_INFINITY;
  #ticked = performance.now();
  #trustedFrom = 0;

  constructor(core: Runtime, changed: () => void) {
    this.#core = core;
    this.#changed = changed;
  }

  entry(name: string): PolicyEntry {
    return this.#policies.get(name) ?? {};
  }

  /** The entry as it is in the database. Where reads are billed, a listener that has not been stalled answers. */
  async freshEntry(name: string): Promise<PolicyEntry> {
    const now = performance.now();
    const awake = now - this.#ticked < STALL && now >= this.#trustedFrom;
    if (this.#core.store.tuning.billed && this.#unwatch && awake && this.#live.has(this.id)) return this.entry(name);
    return this.#note(name, await this.#core.ledger.policy(name));
  }

  async reread(name: string): Promise<void> {
    this.#note(name, await this.#core.ledger.policy(name));
  }

  /** Call every `POLL`. It renews the heartbeat and the view when they are due. */
  async tick(duties: Duties, waiting: boolean): Promise<void> {
    const { ledger, realClock, store } = this.#core;
    const started = performance.now();
    if (started - this.#ticked > STALL) this.#trustedFrom = started + STALL;
    this.#ticked = started;

    const { renew, life } = leaseTimes(store.tuning);
    const announced = JSON.stringify([duties.runs, duties.handles, duties.reports.map(({ state }) => state)]);
    const now = await realClock.now();
    const due = started - this.#renewed > renew - POLL / 2 || announced !== this.#announced;
    if (due) {
      this.#startedAt ??= now;
      const who = { host: hostname(), pid: process.pid, startedAt: this.#startedAt };
      await ledger.overwrite<WorkerEntry>(workerKey(this.id), { ...who, seenAt: now, until: now + life, ...duties });
      [this.#renewed, this.#announced] = [started, announced];
    }
    if (!this.#unwatch && (due || (!store.state.watch && (waiting || this.#live.size > 1)))) {
      this.#adopt(await ledger.snapshot());
      this.#watch();
    }
    await this.#survey();
    if (due) await this.#buryTheDead(now - 10 * life);
  }

  /** Takes the policy's lease if it should be this worker's, gives it up if not, and says whether it holds it. */
  async holds(policy: Policy): Promise<boolean> {
    const fingerprint = fingerprintOf(policy);
    if (!this.#preferred.has(fingerprint)) this.#preferred.set(fingerprint, preferredOwner(fingerprint, this.#live));
    const preferred = this.#preferred.get(fingerprint);
    const { owner } = this.entry(policy.name);
    if (owner === this.id && preferred !== undefined && preferred !== this.id) {
      await this.#pass(policy.name, owner, preferred);
    } else if (owner !== this.id && preferred === this.id && !this.#runs(owner, fingerprint)) {
      await this.#pass(policy.name, owner, this.id);
    }
    return this.entry(policy.name).owner === this.id;
  }

  /** Ends all of this worker's leases at once. */
  async leave(): Promise<void> {
    this.#unwatch?.();
    this.#unwatch = undefined;
    if (this.#announced) await this.#core.ledger.overwrite(workerKey(this.id), undefined);
  }

  #runs(id: string | undefined, fingerprint: string): boolean {
    return id !== undefined && this.#live.get(id)?.runs.includes(fingerprint) === true;
  }

  async #pass(name: string, from: string | undefined, to: string): Promise<void> {
    const change = (entry: PolicyEntry): PolicyEntry => (entry.owner === from ? { ...entry, owner: to } : entry);
    this.#note(name, await this.#core.ledger.updatePolicy(name, change));
  }

  #note(name: string, entry: PolicyEntry): PolicyEntry {
    // A duty may stand down on this reading. If the entry then changes back, that must count as a change too.
    if (!isDeepStrictEqual(entry, this.entry(name))) this.#signature = '';
    this.#policies.set(name, entry);
    return entry;
  }

  #adopt({ policies, workers }: Snapshot): void {
    this.#policies = new Map(policies);
    this.#workers = workers;
  }

  #watch(): void {
    const lost = (): void => {
      this.#unwatch?.();
      this.#unwatch = undefined;
    };
    const changed = async (entries: Map<string, string>): Promise<void> => {
      this.#adopt(toSnapshot(entries));
      await this.#survey();
    };
    // Without the listener the next heartbeat reads the ledger itself, and reports whatever is wrong.
    this.#unwatch = this.#core.store.state.watch?.(LIVE, (entries) => void changed(entries).catch(lost), lost);
  }

  async #survey(): Promise<void> {
    const now = await this.#core.realClock.now();
    this.#live = new Map([...this.#workers].filter(([, worker]) => isLive(worker, now)));
    const company = [...this.#live].map(([id, { runs, handles }]) => [id, runs, handles]).sort();
    const signature = JSON.stringify([company, [...this.#policies].sort()]);
    if (signature === this.#signature) return;
    this.#signature = signature;
    this.#preferred.clear();
    this.#changed();
  }

  async #buryTheDead(before: number): Promise<void> {
    for (const [id, { until }] of this.#workers) {
      if (until >= before || id === this.id) continue;
      await this.#core.ledger.update<WorkerEntry>(workerKey(id), (entry) =>
        entry?.until === until ? undefined : entry,
      );
    }
  }
}
