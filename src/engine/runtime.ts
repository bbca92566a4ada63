import { setMaxListeners } from 'node:events';

import pLimit, { type LimitFunction } from 'p-limit';
import { compilePolicies } from '../policy/compile.ts';
import { ShelflifeError, toShelflifeError } from '../policy/error.ts';
import type { FieldPolicy, PartitionPolicy, Policy } from '../policy/policy.ts';
import type { PolicyConfig } from '../policy/schema.ts';
import { validateConfig } from '../policy/validate.ts';
import { Approvals, type Review } from './approval.ts';
import { checkUpQueue } from './check-up-queue.ts';
import { type Clock, DatabaseClock } from './clock.ts';
import type { Core } from './core.ts';
import { Events } from './events.ts';
import { History } from './history.ts';
import { Ledger, type PolicyEntry } from './ledger.ts';
import { lookQueue } from './look-queue.ts';
import { createOutbox, type Outbox } from './outbox/outbox.ts';
import { PolicyBook } from './policy-book.ts';
import type { Doubt, Trouble } from './report.ts';
import type { Store } from './store.ts';
import type { Remover, StepResult, Sweeper } from './sweeper.ts';
import { Tally } from './tally.ts';
import { Throttle } from './throttle.ts';
import { WritePath } from './write-path.ts';

export interface RuntimeParts {
  readonly store: Store;
  readonly baseDir: string;
  readonly clock: Clock | undefined;
  // These are built on the engine, which therefore cannot import them.
  partitionSweeper(core: Core, policy: PartitionPolicy): Sweeper;
  checkNative(core: Core, policy: Policy, options: { readOnly: boolean }): Promise<Trouble | undefined>;
  doubtWhere(core: Core, policy: FieldPolicy): Promise<Doubt | undefined>;
}

/** What is kept for one form of one policy, for as long as the policy is in use. */
interface Kept {
  sweeper?: Sweeper;
  throttle?: Throttle;
  tally?: Tally;
  writePath?: WritePath;
  prepared?: Promise<void>;
}

/** The `Core`, with the further parts that only the engine uses. */
export class Runtime implements Core {
  readonly store: Store;
  readonly baseDir: string;
  readonly clock: DatabaseClock;
  /** The database's clock even where a test has replaced it: leases and rates are about real time. */
  readonly realClock: DatabaseClock;
  readonly book: PolicyBook;
  readonly events = new Events();
  readonly ledger: Ledger;
  readonly history: History;
  readonly approvals: Approvals;
  readonly outbox: Outbox;
  /** Steps queue here, first come first served. */
  readonly slots: LimitFunction;
  readonly checkUps = checkUpQueue();
  readonly idleLooks = lookQueue(() => this.slots.activeCount > this.slots.concurrency / 2);
  readonly closing: AbortSignal;

  readonly #parts: RuntimeParts;
  readonly #close = new AbortController();
  readonly #kept = new WeakMap<Policy, Kept>();
  readonly #tracked = new Set<Promise<unknown>>();
  readonly #releases = new Set<() => void>();

  constructor(parts: RuntimeParts, policies: readonly Policy[]) {
    this.#parts = parts;
    this.store = parts.store;
    this.baseDir = parts.baseDir;
    this.realClock = new DatabaseClock(parts.store);
    this.clock = parts.clock ? new DatabaseClock(parts.store, parts.clock) : this.realClock;
    this.ledger = new Ledger(parts.store.state);
    this.history = new History(this.ledger);
    this.approvals = new Approvals(this);
    this.slots = pLimit(parts.store.tuning.slots);
    this.closing = this.#close.signal;
    setMaxListeners(0, this.closing);
    this.book = new PolicyBook(policies);
    this.outbox = createOutbox(this);
  }

  policies(): readonly Policy[] {
    return this.book.all;
  }

  policy(name: string): Policy {
    return this.book.named(name);
  }

  covering(collection: string): readonly FieldPolicy[] {
    return this.book.covering(collection);
  }

  declare(configs: Readonly<Record<string, PolicyConfig>>): void {
    this.book.declare(
      compilePolicies(validateConfig({ policies: configs }).policies, this.store.dialect, this.baseDir),
    );
  }

  onUpdate(changed: () => void): () => void {
    return this.book.onChange(changed);
  }

  sweeper(policy: Policy): Sweeper {
    return this.#keep(policy, 'sweeper', () =>
      policy.kind === 'field' ? this.store.sweeper(policy) : this.#parts.partitionSweeper(this, policy),
    );
  }

  throttle(policy: Policy): Throttle {
    return this.#keep(policy, 'throttle', () => new Throttle(this.store.tuning));
  }

  tally(policy: Policy): Tally {
    return this.#keep(policy, 'tally', () => new Tally(this.store.tuning));
  }

  /** Readies the policy for passes, once. */
  prepare(policy: Policy): Promise<void> {
    return this.#keep(policy, 'prepared', () => {
      const prepared = this.sweeper(policy).prepare({ sweeping: true });
      prepared.catch(() => this.unprepare(policy));
      return prepared;
    });
  }

  unprepare(policy: Policy): void {
    delete this.#kept.get(policy)?.prepared;
  }

  review(policy: Policy): Promise<Review> {
    return this.approvals.review(policy);
  }

  async approve(policy: Policy): Promise<void> {
    await this.approvals.admit(policy, true);
    await this.sweeper(policy).prepare();
  }

  checkNative(policy: Policy, readOnly: boolean): Promise<Trouble | undefined> {
    return this.#parts.checkNative(this, policy, { readOnly });
  }

  doubtWhere(policy: FieldPolicy): Promise<Doubt | undefined> {
    return this.#parts.doubtWhere(this, policy);
  }

  async wouldRemove(policy: Policy, cap: number): Promise<{ count: number; children: number }> {
    const now = await this.clock.now();
    const count = await this.sweeper(policy).count(now, cap);
    const cascades = policy.kind === 'field' && policy.cascade && count > 0 && count < cap;
    return { count, children: cascades ? await this.outbox.countChildren(policy, now, cap) : 0 };
  }

  /** Records this process's handler, if it has one, so that no other process deletes past it. Gives the entry. */
  register({ name }: Policy): Promise<PolicyEntry> {
    if (!this.outbox.hasHandler(name)) return this.ledger.policy(name);
    return this.ledger.updatePolicy(name, (entry) => ({ ...entry, handler: true }));
  }

  /** Whether the policy's records must go through the outbox. */
  feeds(policy: Policy, entry: PolicyEntry): boolean {
    const cascade = policy.kind === 'field' && policy.cascade;
    return Boolean(policy.archive || policy.webhook || cascade || entry.handler) || this.outbox.hasHandler(policy.name);
  }

  async remover(policy: Policy, outbox: boolean): Promise<Remover> {
    return outbox ? this.outbox.remover(policy) : this.sweeper(policy);
  }

  evict(policy: FieldPolicy, ids: readonly unknown[], remove?: (cutoff: number) => Promise<number>): Promise<number> {
    return this.#writePath(policy).evict(ids, remove);
  }

  async requireApproval(policy: FieldPolicy): Promise<void> {
    await this.#writePath(policy).requireApproval();
  }

  feedsOutbox(policy: Policy): boolean | Promise<boolean> {
    if (policy.kind === 'field') return this.#writePath(policy).feedsOutbox();
    return this.ledger.policy(policy.name).then((entry) => this.feeds(policy, entry));
  }

  wrote(policy: FieldPolicy): Promise<void> | undefined {
    if (!policy.cleanOnWrite || this.closing.aborted) return undefined;
    const cleaning = this.#writePath(policy).clean();
    this.track(cleaning);
    return cleaning;
  }

  async announce(policy: Policy, { removed, deadlines, partitions }: StepResult): Promise<void> {
    if (removed === 0 && !partitions?.length) return;
    const now = await this.clock.now();
    const lateness = deadlines.map((deadline) => Math.max(0, now - deadline));
    this.tally(policy).add(removed, lateness);
    this.events.emit('removed', { policy: policy.name, count: removed, lateness, ...(partitions && { partitions }) });
  }

  fail(policy: string | undefined, error: unknown): void {
    this.events.emit('failure', { policy, error: toShelflifeError(error), retrying: false });
  }

  track(work: Promise<unknown>): void {
    const done = (): void => void this.#tracked.delete(work);
    this.#tracked.add(work);
    work.then(done, done);
  }

  /** Waits for the work that is tracked so far. */
  async settled(): Promise<void> {
    await Promise.allSettled(this.#tracked);
  }

  onClose(release: () => void): () => void {
    this.#releases.add(release);
    return () => void this.#releases.delete(release);
  }

  /** Tells all that runs to stop. */
  abort(): void {
    this.#close.abort(new ShelflifeError('CLOSED', 'This shelf is closed.', { hint: 'Make a new one.' }));
    for (const release of this.#releases) release();
    this.#releases.clear();
  }

  #writePath(policy: FieldPolicy): WritePath {
    return this.#keep(policy, 'writePath', () => new WritePath(this, policy));
  }

  #keep<K extends keyof Kept>(policy: Policy, key: K, make: () => NonNullable<Kept[K]>): NonNullable<Kept[K]> {
    let kept = this.#kept.get(policy);
    if (!kept) {
      kept = {};
      this.#kept.set(policy, kept);
    }
    kept[key] ??= make();
    return kept[key] as NonNullable<Kept[K]>;
  }
}
