import { ArchiveWriter } from '../../archive/archive-writer.ts';
import { type ShelflifeError, toShelflifeError } from '../../policy/error.ts';
import type { Policy } from '../../policy/policy.ts';
import { isApproved } from '../approval.ts';
import { DatabaseClock } from '../clock.ts';
import { barTo } from '../permit.ts';
import { cascade } from './cascade.ts';
import { batches, type EntryState, type Head, type Item, type Stage, sizeOf } from './entry.ts';
import type { ExpireHandler } from './outbox.ts';
import type { PolicyOutbox } from './policy-outbox.ts';
import { handlerReceiver, offer, type Receiver } from './receiver.ts';
import { ABANDONED } from './settle.ts';
import { webhookReceiver } from './webhook.ts';

/** A record is parked when it has failed this often by itself. */
export const MOST_FAILURES = 6;
/** With more entries than this, those that only wait are merged, so that the bound on records is the one that is met. */
const MANY_ENTRIES = 100;

export interface Delivered {
  /** The entries to try again. */
  readonly left: Head[];
  parked: number;
  error?: ShelflifeError | undefined;
}

const owes = (item: Item, stage: Stage): boolean =>
  !item.done?.includes(stage) && (!item.root || stage === 'archive' || stage === 'cascade');

function finish(items: readonly Item[], stage: Stage): void {
  for (const item of items) item.done = [...(item.done ?? []), stage];
}

const progressOf = (items: readonly Item[]): number =>
  items.reduce((sum, { done, failures }) => sum + (done?.length ?? 0) + (failures ?? 0), 0);

/**
 * Takes entries through their stages: archive, cascade, then webhook and handler, which do not wait for each other.
 * An entry is dropped only after all that is still owed has been written to another.
 */
export class Delivery {
  readonly #outbox: PolicyOutbox;
  readonly #handlers: () => readonly ExpireHandler[];
  readonly #stop: AbortSignal;
  readonly #archive = new ArchiveWriter();
  /** The database's real time, even under a manual clock. */
  readonly #signingClock: DatabaseClock;
  /** While the webhook is away, new records do not each wait for it. */
  #away: { until: number; times: number; error: ShelflifeError } | undefined;

  constructor(outbox: PolicyOutbox, handlers: () => readonly ExpireHandler[], stop: AbortSignal) {
    this.#outbox = outbox;
    this.#handlers = handlers;
    this.#stop = stop;
    this.#signingClock = new DatabaseClock(outbox.core.store);
  }

  tryWebhookAgain(): void {
    this.#away = undefined;
  }

  async run(policy: Policy, heads: readonly Head[]): Promise<Delivered> {
    const { core, view } = this.#outbox;
    for (const { id } of heads) view.inHand.add(id);
    try {
      const shared = await core.ledger.policy(policy.name);
      // An edit that waits for approval may have dropped the archive, or added to the cascade.
      if (!isApproved(shared, policy)) return { left: [...heads], parked: 0 };
      const { whole, partial, items } = await this.#open(heads);
      const stages = this.#stagesOf(policy, shared.handler ?? false);
      const before = progressOf(items);
      const error = await this.#advance(policy, items).catch(toShelflifeError);
      const delivered = await this.#release(whole, items, stages, progressOf(items) === before);
      return { ...delivered, left: [...delivered.left, ...partial], error };
    } finally {
      for (const { id } of heads) view.inHand.delete(id);
    }
  }

  #stagesOf(policy: Policy, flagged: boolean): Stage[] {
    const uses = {
      archive: policy.archive,
      cascade: policy.kind === 'field' && policy.cascade,
      webhook: policy.webhook,
      handler: flagged || this.#handlers().length > 0,
    };
    return (Object.keys(uses) as Stage[]).filter((stage) => uses[stage]);
  }

  async #open(heads: readonly Head[]): Promise<{ whole: Head[]; partial: Head[]; items: Item[] }> {
    const { core, view } = this.#outbox;
    const read = await Promise.all(
      heads.map(async (head) => {
        const claimed = await view.claim(head);
        const items = claimed && (await view.items(claimed));
        return claimed && items ? [{ head: claimed, items }] : [];
      }),
    );
    const opened = read.flat();
    const now = await core.clock.now();
    // A body that was never finished is a copy, whose original was therefore never dropped.
    const isPartial = ({ head, items }: (typeof opened)[number]): boolean =>
      items.length === 0 && now - head.at <= ABANDONED;
    return {
      whole: opened.filter((entry) => !isPartial(entry)).map(({ head }) => head),
      partial: opened.filter(isPartial).map(({ head }) => head),
      items: [...new Map(opened.flatMap(({ items }) => items).map((item) => [item.eventId, item])).values()],
    };
  }

  async #advance(policy: Policy, items: readonly Item[]): Promise<ShelflifeError | undefined> {
    const outbox = this.#outbox;
    const { core, store } = outbox;
    const owing = (stage: Stage): Item[] => items.filter((item) => owes(item, stage));

    if (policy.archive && owing('archive').length > 0) {
      const now = await core.clock.now();
      await this.#archive.append(policy, core.store.dialect.title, owing('archive'), now).catch((error) => {
        outbox.archiveFault = error;
        throw error;
      });
      outbox.archiveFault = undefined;
      finish(owing('archive'), 'archive');
    }

    let childless = items;
    let staying: ShelflifeError | undefined;
    if (policy.kind === 'field' && policy.cascade) {
      const cascaded = await cascade(outbox, policy, owing('cascade'), {
        signal: this.#stop,
        mayGoOn: async () =>
          !this.#stop.aborted && !barTo(policy, await core.ledger.policy(policy.name), await core.clock.now()),
        deliver: async (head) => {
          const { error } = await this.run(policy, [head]);
          if (error) throw error;
        },
      });
      finish(cascaded.finished, 'cascade');
      childless = items.filter((item) => !owes(item, 'cascade'));
      staying = cascaded.error;
    }

    const handlers = this.#handlers();
    const receivers = [
      ...(policy.webhook ? [webhookReceiver(policy.name, policy.webhook, store.codec, this.#signingClock)] : []),
      ...(handlers.length > 0 ? [handlerReceiver(policy.name, handlers, store.codec)] : []),
    ];
    const errors = await Promise.all(receivers.map((receiver) => this.#send(receiver, childless)));
    return errors.find(Boolean) ?? staying;
  }

  async #send(receiver: Receiver, all: readonly Item[]): Promise<ShelflifeError | undefined> {
    const items = all.filter((item) => owes(item, receiver.stage));
    if (items.length === 0) return undefined;
    const started = performance.now();
    const isWebhook = receiver.stage === 'webhook';
    if (isWebhook && this.#away && started < this.#away.until) return this.#away.error;
    const { taken, refused, error } = await offer(receiver, items, this.#stop);
    if (isWebhook) {
      const times = (this.#away?.times ?? 0) + 1;
      const pause = Math.max(4 * (performance.now() - started), Math.min(50 * 2 ** times, 5000));
      this.#away = error?.transient ? { until: performance.now() + pause, times, error } : undefined;
    }
    finish(taken, receiver.stage);
    for (const [item, { message }] of refused) {
      item.failures = (item.failures ?? 0) + 1;
      item.error = message.slice(0, 500);
    }
    return taken.length < items.length ? error : undefined;
  }

  async #release(heads: Head[], items: Item[], stages: readonly Stage[], unchanged: boolean): Promise<Delivered> {
    const { view } = this.#outbox;
    const handled = this.#handlers().length > 0;
    const stateOf = (item: Item): EntryState | undefined => {
      const owed = stages.filter((stage) => owes(item, stage));
      if (owed.length === 0) return undefined;
      if ((item.failures ?? 0) >= MOST_FAILURES) return 'parked';
      return owed[0] === 'handler' && !handled ? 'unhandled' : 'ready';
    };
    const states = items.map(stateOf);
    const inState = (state: EntryState): Item[] => items.filter((_, index) => states[index] === state);
    if (unchanged && heads.length === 1 && items.length > 0 && inState('ready').length === items.length) {
      return { left: heads, parked: 0 };
    }

    const at = await this.#outbox.core.clock.now();
    const left: Head[] = [];
    for (const batch of batches(inState('ready'), sizeOf)) left.push(await view.add(batch, 'ready', at));
    for (const state of ['unhandled', 'parked'] as const) {
      for (const batch of batches(inState(state), sizeOf)) await this.#setAside(batch, state, at);
    }
    await Promise.all(heads.map((head) => view.drop(head)));
    return { left, parked: inState('parked').length };
  }

  async #setAside(items: readonly Item[], state: EntryState, at: number): Promise<void> {
    const { view } = this.#outbox;
    const isSmall = (head: Head): boolean =>
      head.state === state && head.count < 100 && head.size < 100_000 && view.isFree(head);
    const small = view.entries > MANY_ENTRIES ? view.heads().findLast(isSmall) : undefined;
    const claimed = small && (await view.claim(small));
    const earlier = (claimed && (await view.items(claimed))) ?? [];
    await view.add([...earlier, ...items], state, at);
    if (claimed) await view.drop(claimed);
  }
}
