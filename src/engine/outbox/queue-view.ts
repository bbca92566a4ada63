import { randomBytes } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { type EntryState, type Head, type Item, readHead, toEntry, toItems, writeHead } from './entry.ts';
import type { Entry, Queue } from './outbox-store.ts';

/** A holder that has written no entry for this long is taken for dead. If it is not, a delivery comes twice. */
export const PATIENCE = 3000;

interface Sighting {
  readonly at: number;
  /** It has been seen to write since it was first seen. */
  readonly alive: boolean;
}

/** One policy's queue, with what this process knows of its heads, so that few steps need a listing. */
export class QueueView {
  /** This process, as a holder. */
  readonly self = randomBytes(6).toString('hex');
  /** The entries that this process is working on at this moment. */
  readonly inHand = new Set<string>();
  readonly #queue: Queue;
  readonly #changes = new EventEmitter().setMaxListeners(0);
  #heads = new Map<string, Head>();
  #holders = new Map<string, Sighting>();
  #texts: ReadonlyMap<string, string> = new Map();
  #listed = Number.NEGATIVE_INFINITY;
  #listenerLost = Number.NEGATIVE_INFINITY;
  #listing: Promise<void> | undefined;
  /** What this process changed during a listing, which the listing may have missed. */
  #meanwhile: Map<string, Head | undefined> | undefined;
  #unwatch: (() => void) | undefined;

  constructor(queue: Queue) {
    this.#queue = queue;
  }

  /** Oldest first. */
  heads(): Head[] {
    return [...this.#heads.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
  }

  total(measure: 'count' | 'size', state?: EntryState): number {
    let sum = 0;
    for (const head of this.#heads.values()) if (!state || head.state === state) sum += head[measure];
    return sum;
  }

  get entries(): number {
    return this.#heads.size;
  }

  onChange(changed: () => void): () => void {
    this.#changes.on('change', changed);
    return () => void this.#changes.off('change', changed);
  }

  wake(): void {
    this.#changes.emit('change');
  }

  /** Resolves at the next change, after `ms`, or on `signal`. */
  nextChange(ms: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const done = (): void => {
        clearTimeout(timer);
        this.#changes.off('change', done);
        signal?.removeEventListener('abort', done);
        resolve();
      };
      const timer = setTimeout(done, signal?.aborted ? 0 : ms);
      this.#changes.on('change', done);
      signal?.addEventListener('abort', done);
    });
  }

  /** Lists the queue, unless a listener or a listing within `age` milliseconds has. */
  async refresh(age = 0): Promise<void> {
    const fresh = performance.now() - this.#listed < age || (this.#unwatch && Number.isFinite(this.#listed));
    if (age > 0 && fresh) return;
    // A listing that is under way may be older than what the caller has seen happen.
    if (age === 0) await this.#listing?.catch(() => undefined);
    this.#listing ??= this.#list().finally(() => {
      this.#listing = undefined;
      this.#meanwhile = undefined;
    });
    await this.#listing;
  }

  /** Follows the queue by a listener, if the store has one and it is not running already. */
  follow(): void {
    if (performance.now() - this.#listenerLost < PATIENCE) return;
    const lost = (): void => {
      this.unfollow();
      this.#listenerLost = performance.now();
      this.wake();
    };
    this.#unwatch ??= this.#queue.watch?.((texts) => {
      try {
        this.#adopt(texts);
      } catch {
        // The listing that takes its place reports the entry.
        lost();
      }
    }, lost);
  }

  unfollow(): void {
    this.#unwatch?.();
    this.#unwatch = undefined;
  }

  /** Whether the entry's holder, if it has one, is this process or has fallen silent. */
  isFree({ id, holder }: Head): boolean {
    if (this.inHand.has(id)) return false;
    if (holder === undefined || holder === this.self) return true;
    const sighting = this.#holders.get(holder);
    return sighting !== undefined && performance.now() - sighting.at >= PATIENCE;
  }

  /** Whether another process holds the entry and has yet to prove alive or dead. */
  isInDoubt(head: Head): boolean {
    return !this.isFree(head) && this.#holders.get(head.holder ?? '')?.alive === false;
  }

  /** Takes note of an entry that has been written. */
  note({ id, head }: Entry): Head {
    const parsed = readHead(id, head);
    this.#set(id, parsed);
    return parsed;
  }

  async put(entry: Entry): Promise<Head> {
    await this.#queue.put(entry);
    return this.note(entry);
  }

  /** Writes items as a new entry that nobody holds. */
  add(items: readonly Item[], state: EntryState, at: number): Promise<Head> {
    return this.put(toEntry(items, state, at, undefined));
  }

  /** Undefined if another process has changed the entry first. */
  async change(head: Head, changes: Partial<Head>): Promise<Head | undefined> {
    const next = { ...head, ...changes };
    if (await this.#queue.swap(head.id, writeHead(head), writeHead(next))) {
      this.#set(head.id, next);
      return next;
    }
    await this.refresh();
    return undefined;
  }

  /** Makes this process the holder, if it is not. */
  async claim(head: Head): Promise<Head | undefined> {
    return head.holder === this.self ? head : this.change(head, { holder: this.self });
  }

  /** Undefined if the entry is gone, and no items if it is not all written. */
  async items(head: Head): Promise<Item[] | undefined> {
    const body = await this.#queue.body(head.id);
    if (body) return body.length === head.bytes ? toItems(head.id, body) : [];
    this.#set(head.id, undefined);
    return undefined;
  }

  async drop(head: Head): Promise<void> {
    await this.#queue.drop(head.id, head.bytes);
    this.#set(head.id, undefined);
  }

  /** Shows other processes that this one is alive. */
  async beat(): Promise<void> {
    const head = this.heads().find(({ id, state }) => state !== 'moving' && this.inHand.has(id));
    if (head?.holder === this.self) await this.change(head, { beat: (head.beat ?? 0) + 1 });
  }

  #set(id: string, head: Head | undefined): void {
    this.#meanwhile?.set(id, head);
    if (head) this.#heads.set(id, head);
    else this.#heads.delete(id);
    this.wake();
  }

  async #list(): Promise<void> {
    const meanwhile = new Map<string, Head | undefined>();
    this.#meanwhile = meanwhile;
    const texts = await this.#queue.list();
    for (const [id, head] of meanwhile) {
      if (head) texts.set(id, writeHead(head));
      else texts.delete(id);
    }
    this.#adopt(texts);
  }

  #adopt(texts: ReadonlyMap<string, string>): void {
    this.#heads = new Map([...texts].map(([id, text]) => [id, readHead(id, text)]));
    this.#listed = performance.now();
    const holders = new Map<string, Sighting>();
    for (const [id, text] of texts) {
      const holder = this.#heads.get(id)?.holder;
      if (holder === undefined || holder === this.self) continue;
      const known = this.#holders.get(holder);
      // An entry that goes is no sign of life: a third process may have taken it over.
      if (this.#texts.get(id) !== text) holders.set(holder, { at: this.#listed, alive: known !== undefined });
      else if (known && !holders.has(holder)) holders.set(holder, known);
    }
    [this.#holders, this.#texts] = [holders, texts];
    this.wake();
  }
}
