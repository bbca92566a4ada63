import pLimit from 'p-limit';
import { pruneArchive } from '../../archive/prune.ts';
import { MINUTE } from '../../policy/duration.ts';
import { ShelflifeError, toShelflifeError } from '../../policy/error.ts';
import type { Policy } from '../../policy/policy.ts';
import { unlessAborted } from '../waiting.ts';
import { counted, shellWord } from '../wording.ts';
import { Delivery } from './delivery.ts';
import { batches, type Head } from './entry.ts';
import type { ExpireHandler } from './outbox.ts';
import type { PolicyOutbox } from './policy-outbox.ts';
import { PATIENCE } from './queue-view.ts';
import { settleAll } from './settle.ts';

const MOST_ENTRIES_AT_ONCE = 32;
const MOST_BYTES_AT_ONCE = 2 ** 19;
/** A drain waits for this many tries of a failing entry. The later ones are for a worker, or the next sweep. */
const QUICK_TRIES = 3;

const backOff = (tries: number): number => Math.min(200 * 3 ** (tries - 1), MINUTE);

interface Retry {
  readonly tries: number;
  readonly at: number;
  readonly error: ShelflifeError | undefined;
}

/** Delivers one policy's outbox. A process has one of these for a policy, however many sweeps and workers use it. */
export class RunningCourier {
  policy: Policy;
  readonly #outbox: PolicyOutbox;
  readonly #handlers: () => readonly ExpireHandler[];
  readonly #stop = new AbortController();
  readonly #delivery: Delivery;
  readonly #inTurn = pLimit(1);
  /** By entry. The keys `settle`, `prune` and `look` stand for the courier's own chores. */
  readonly #retries = new Map<string, Retry>();
  readonly #ended: Promise<void>;
  /** Says that records were parked, once, to the next drain. */
  #parked: ShelflifeError | undefined;
  #stirred = false;

  constructor(outbox: PolicyOutbox, policy: Policy, handlers: () => readonly ExpireHandler[]) {
    this.policy = policy;
    this.#outbox = outbox;
    this.#handlers = handlers;
    this.#delivery = new Delivery(outbox, handlers, this.#stop.signal);
    this.#ended = this.#run();
  }

  get trouble(): ShelflifeError | undefined {
    return this.#outbox.trouble;
  }

  async drain(signal: AbortSignal): Promise<void> {
    const { view } = this.#outbox;
    const either = AbortSignal.any([signal, this.#stop.signal]);
    const work = async (): Promise<void> => {
      await view.refresh();
      await this.#inTurn(async () => this.#hurry());
      while (!either.aborted) {
        if (await this.#turn()) continue;
        const inDoubt = view.heads().some((head) => this.#isOurs(head) && view.isInDoubt(head));
        // What has been removed meanwhile may have decided an intent.
        await this.#inTurn(() => settleAll(this.#outbox));
        const soon = this.#deliverable().some(({ id }) => (this.#retries.get(id)?.tries ?? 0) < QUICK_TRIES);
        if (!soon && !inDoubt) return;
        await view.nextChange(inDoubt ? 500 : 50, either);
        if (inDoubt) await view.refresh();
      }
    };
    // Node keeps a combined signal for as long as it has a listener, so the wait must take its own away.
    await unlessAborted(work(), either).catch((error: unknown) => {
      if (!either.aborted) throw error;
    });
    const failure = this.#parked ?? this.trouble;
    this.#parked = undefined;
    if (failure && !signal.aborted) throw failure;
  }

  stop(): Promise<void> {
    this.#stop.abort();
    return this.#ended;
  }

  async #run(): Promise<void> {
    const outbox = this.#outbox;
    const { view } = outbox;
    const { signal } = this.#stop;
    outbox.delivering = true;
    const beat = setInterval(() => view.beat().catch(() => undefined), PATIENCE / 3).unref();
    const unwatch = [
      view.onChange(() => {
        this.#stirred = true;
      }),
      outbox.core.clock.onMove(() => this.#hurry()),
    ];
    while (!signal.aborted) {
      this.#stirred = false;
      if ((await this.#turn()) || this.#stirred) continue;
      const now = performance.now();
      const waits = [...this.#retries.values()].map(({ at }) => at - now).filter((wait) => wait > 0);
      await view.nextChange(Math.min(1000, ...waits), signal);
    }
    await this.#inTurn(async () => undefined);
    clearInterval(beat);
    for (const stop of unwatch) stop();
    view.unfollow();
    Object.assign(outbox, { delivering: false, trouble: undefined, archiveFault: undefined });
  }

  /** Makes all that is backing off due. */
  #hurry(): void {
    for (const [key, retry] of this.#retries) this.#retries.set(key, { ...retry, at: 0 });
    this.#delivery.tryWebhookAgain();
    this.#outbox.view.wake();
  }

  #isDue(key: string): boolean {
    return (this.#retries.get(key)?.at ?? 0) <= performance.now();
  }

  #isOurs({ state }: Head): boolean {
    return state !== 'parked' && (state !== 'unhandled' || this.#handlers().length > 0);
  }

  #deliverable(): Head[] {
    const { view } = this.#outbox;
    return view.heads().filter((head) => head.state !== 'moving' && this.#isOurs(head) && view.isFree(head));
  }

  /** Does the chores that are due and one delivery, and says whether there was one. Never rejects. */
  #turn(): Promise<boolean> {
    return this.#inTurn(async () => {
      if (this.#stop.signal.aborted) return false;
      const outbox = this.#outbox;
      const { core, view } = outbox;
      await this.#chore('look', 0, () => {
        view.follow();
        return outbox.look();
      });
      if (view.heads().some((head) => head.state === 'moving' && view.isFree(head))) {
        await this.#chore('settle', 1000, () => settleAll(outbox));
      } else {
        this.#retries.delete('settle');
      }
      await this.#chore('prune', MINUTE, () => pruneArchive(core, this.policy));

      const deliverable = this.#deliverable();
      // With no other trace of it, an entry that another process has delivered would seem to be failing still.
      const known = new Set(['look', 'settle', 'prune', ...view.heads().map(({ id }) => id)]);
      for (const key of this.#retries.keys()) if (!known.has(key)) this.#retries.delete(key);
      const due = deliverable.filter(({ id }) => this.#isDue(id));
      const untried = due.filter(({ id }) => !this.#retries.has(id));
      const [heads] = batches(untried[0] ? untried : due, ({ size }) => size, MOST_BYTES_AT_ONCE, MOST_ENTRIES_AT_ONCE);
      if (heads) await this.#deliver(heads);
      outbox.trouble = [...this.#retries.values()].find(({ error }) => error)?.error;
      if (!outbox.trouble) outbox.archiveFault = undefined;
      return heads !== undefined;
    });
  }

  async #chore(key: string, every: number, work: () => Promise<void>): Promise<void> {
    if (!this.#isDue(key)) return;
    try {
      await work();
      this.#retries.set(key, { tries: 0, at: performance.now() + every, error: undefined });
    } catch (error) {
      this.#putOff([key], this.#retries.get(key)?.tries ?? 0, toShelflifeError(error));
    }
  }

  async #deliver(heads: readonly Head[]): Promise<void> {
    const { core, name } = this.#outbox;
    const tries = Math.min(...heads.map(({ id }) => this.#retries.get(id)?.tries ?? 0));
    const { left, parked, error } = await this.#delivery
      .run(this.policy, heads)
      .catch((thrown) => ({ left: heads, parked: 0, error: toShelflifeError(thrown) }));
    for (const { id } of heads) this.#retries.delete(id);
    const ids = left.map(({ id }) => id);
    if (ids.length > 0) this.#putOff(ids, tries, error);
    if (parked > 0) {
      this.#parked = new ShelflifeError('DELIVERY', `Parked ${counted(parked)}. ${error?.message ?? ''}`.trim(), {
        hint: `Fix the cause, then run: shelflife retry ${shellWord(name)}`,
        cause: error,
      });
      core.events.emit('failure', { policy: name, error: this.#parked, retrying: false });
    }
  }

  #putOff(keys: readonly string[], triesBefore: number, error: ShelflifeError | undefined): void {
    const tries = triesBefore + 1;
    // Entries that fail at about the same time come due together, and are then merged.
    const grain = backOff(tries) / 2;
    const at = (Math.ceil(performance.now() / grain) + 2) * grain;
    for (const key of keys) this.#retries.set(key, { tries, at, error });
    const { core, name } = this.#outbox;
    if (error) core.events.emit('failure', { policy: name, error, retrying: tries < QUICK_TRIES });
  }
}
