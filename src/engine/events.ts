import type { ShelflifeError } from '../policy/error.ts';
import type { Hold, PolicyState, Stuck, SweepReport, Trouble } from './report.ts';

/** What `shelf.on()` can listen to. No event holds the contents of a record. */
export interface EventMap<Name extends string = string> {
  /** After each step that removed something. `lateness` is in milliseconds: of each record, or of a sample. */
  removed: { policy: Name; count: number; lateness: readonly number[]; partitions?: readonly string[] };
  /** A few times a second during a long pass. `left` is an estimate. */
  progress: { policy: Name; removed: number; left: number | undefined; perSecond: number };
  /** A worker's policy has changed its state, or has its first. */
  state: { policy: Name; state: PolicyState; previous: PolicyState | undefined; hold?: Hold; error?: Trouble };
  /** This worker has taken or given up the policy's lease. */
  lease: { policy: Name; held: boolean };
  /**
   * About once a second from the worker that holds the lease, at no cost in queries: the age in milliseconds of the
   * oldest overdue record that it knows of, and when it last found the policy up to date, by the database's clock.
   */
  pulse: { policy: Name; lateness: number; lastSuccess: number | undefined };
  /** A worker has been more than a minute behind, or has caught up again. */
  behind: { policy: Name; behind: boolean; lateness: number; hint: string };
  /** What cannot expire has changed. An empty list means that all is well again. */
  stuck: { policy: Name; stuck: readonly Stuck[] };
  /** Something failed. With `retrying`, it is tried again at once; a worker goes on trying in any case. */
  failure: { policy: Name | undefined; error: ShelflifeError; retrying: boolean };
  /** A worker's policy that had failed has tried again, and failed again. */
  retried: { policy: Name; error: ShelflifeError };
  /** A sweep has ended. */
  swept: SweepReport;
}

type Listener = (event: never) => unknown;

export interface ListenOptions {
  /** The listener only takes note, as for a metric, so trouble is still raised as a process warning. */
  passive?: boolean;
}

type Role = 'active' | 'passive' | 'fallback';

/** Unlike an EventEmitter, a listener that throws or rejects cannot hurt the worker. */
export class Events {
  readonly #listeners = new Map<keyof EventMap, Map<Listener, Role>>();

  on<K extends keyof EventMap>(
    name: K,
    listener: (event: EventMap[K]) => unknown,
    options: ListenOptions = {},
  ): () => void {
    return this.#add(name, listener, options.passive ? 'passive' : 'active');
  }

  /** Adds a listener that gets the event only while it is not heard. */
  otherwise<K extends keyof EventMap>(name: K, listener: (event: EventMap[K]) => unknown): void {
    this.#add(name, listener, 'fallback');
  }

  isHeard(name: keyof EventMap): boolean {
    return [...(this.#listeners.get(name)?.values() ?? [])].includes('active');
  }

  emit<K extends keyof EventMap>(name: K, event: EventMap[K]): void {
    for (const [listener, role] of this.#listeners.get(name) ?? []) {
      if (role === 'fallback' && this.isHeard(name)) continue;
      (async () => listener(event as never))().catch((error: unknown) => {
        process.emitWarning(`A listener for shelflife's "${name}" event threw: ${error}`, 'ShelflifeWarning');
      });
    }
  }

  #add(name: keyof EventMap, listener: Listener, role: Role): () => void {
    const listeners = this.#listeners.get(name) ?? new Map<Listener, Role>();
    this.#listeners.set(name, listeners.set(listener, role));
    return () => void listeners.delete(listener);
  }
}
