import { ShelflifeError } from '../../policy/error.ts';
import type { Core } from '../core.ts';
import { counted, shellWord } from '../wording.ts';
import type { OutboxStore } from './outbox-store.ts';
import { QueueView } from './queue-view.ts';

/** An outbox is full at any of these. Parked records count, or nothing would bound them. */
export const MOST = { records: 50_000, bytes: 64 * 2 ** 20, entries: 2000 };
const WAIT_FOR_ROOM = 2000;

/** What this process's movers and courier share about one policy's outbox. It outlasts edits to the policy. */
export class PolicyOutbox {
  readonly core: Core;
  readonly store: OutboxStore;
  readonly name: string;
  readonly view: QueueView;
  /** Whether a courier runs in this process, and why its deliveries fail. */
  delivering = false;
  trouble: ShelflifeError | undefined;
  /** Why the archive cannot be written. It stops deleting at once. */
  archiveFault: ShelflifeError | undefined;

  constructor(core: Core, store: OutboxStore, name: string) {
    this.core = core;
    this.store = store;
    this.name = name;
    this.view = new QueueView(store.queue(name));
  }

  /** A new entry is born claimed if this process will deliver it, which saves a write. */
  holder(): string | undefined {
    return this.delivering ? this.view.self : undefined;
  }

  /** Brings the view up to date: each second, or where each head is a billed read, at about ten of them a second. */
  look(): Promise<void> {
    return this.view.refresh(Math.max(1000, this.core.store.tuning.billed ? this.view.entries * 100 : 0));
  }

  /** How many more records fit. Waits briefly for room, then throws `OUTBOX_FULL`. */
  async room(): Promise<number> {
    const { view } = this;
    for (let until = performance.now() + WAIT_FOR_ROOM; ; await view.nextChange(250)) {
      await this.look();
      const room = MOST.records - view.total('count');
      if (room > 0 && view.total('size') < MOST.bytes && view.entries < MOST.entries) return room;
      // The entries of a sweep that has ended are taken over in a moment.
      if (this.delivering && view.heads().some((head) => view.isInDoubt(head)))
        until = performance.now() + WAIT_FOR_ROOM;
      if (performance.now() > until) throw await this.#full();
    }
  }

  async #full(): Promise<ShelflifeError> {
    const [why, hint] = await this.#whyFull();
    const message = `The outbox of "${this.name}" is full, with ${counted(this.view.total('count'))}, so deleting waits: ${why}`;
    return new ShelflifeError('OUTBOX_FULL', message, { hint });
  }

  async #whyFull(): Promise<[why: string, hint: string]> {
    const { core, name, view, trouble } = this;
    if (view.total('size', 'parked') * 2 > view.total('size')) {
      return ['most of them are parked.', `See why with: shelflife retry ${shellWord(name)} --dry-run`];
    }
    if (trouble) return [trouble.message, trouble.hint ?? 'Deleting goes on once deliveries succeed.'];
    if (!core.outbox.hasHandler(name) && (await core.ledger.policy(name)).handler) {
      return [
        'the policy has an onExpire handler, and this process does not.',
        `Start the program that calls onExpire. If the handler is gone for good: shelflife retry ${shellWord(name)} --forget-handler`,
      ];
    }
    return this.delivering
      ? ['delivery is slower than expiry.', 'Deleting goes on as records are delivered. Speed up what receives them.']
      : ['nothing is delivering them.', 'Start a worker, or run: shelflife sweep'];
  }
}

const opened = new WeakMap<Core, Map<string, PolicyOutbox>>();

export async function openOutbox(core: Core, name: string): Promise<PolicyOutbox> {
  const store = await core.store.outbox();
  const outboxes = opened.get(core) ?? new Map<string, PolicyOutbox>();
  const outbox = outboxes.get(name) ?? new PolicyOutbox(core, store, name);
  opened.set(core, outboxes.set(name, outbox));
  return outbox;
}
