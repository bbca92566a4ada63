import { ShelflifeError } from '../policy/error.ts';
import type { PolicyForm } from '../policy/form.ts';
import type { Doubt, PolicyStatus } from './report.ts';
import type { State } from './store.ts';

/** All that workers share about one policy. One read of it, before deleting, answers "may I?". */
export interface PolicyEntry {
  readonly approved?: { readonly fingerprint: string; readonly form: PolicyForm; readonly at: number };
  /** Forms that were approved before, newest first. */
  readonly superseded?: readonly string[];
  /** Kept until an approval, as it comes from a sample, and the next one might miss those records. */
  readonly doubted?: { readonly fingerprint: string; readonly doubt: Doubt };
  readonly paused?: boolean;
  /** Some process has called `onExpire` for it. */
  readonly handler?: boolean;
  /** The worker with the lease, which holds for as long as that worker's own entry does. */
  readonly owner?: string;
}

type Reported = 'policy' | 'state' | 'lastSuccess' | 'removed' | 'recentLateness' | 'error';
export type OwnerReport = Pick<PolicyStatus, Reported>;

/** A worker's heartbeat. */
export interface WorkerEntry {
  readonly host: string;
  readonly pid: number;
  readonly startedAt: number;
  readonly seenAt: number;
  readonly until: number;
  /** The fingerprints of the policies that it runs, and of those for which it has a handler. */
  readonly runs: readonly string[];
  readonly handles: readonly string[];
  /** How the policies that it owns are doing. */
  readonly reports: readonly OwnerReport[];
}

export interface Snapshot {
  readonly policies: ReadonlyMap<string, PolicyEntry>;
  readonly workers: ReadonlyMap<string, WorkerEntry>;
}

const VERSION = 1;
/** Workers follow all the keys with this prefix. */
export const LIVE = 'live:';
export const policyKey = (name: string): string => `${LIVE}policy:${name}`;
export const workerKey = (id: string): string => `${LIVE}worker:${id}`;

const encode = (data: unknown): string | undefined =>
  data === undefined ? undefined : JSON.stringify({ v: VERSION, data });

function decode<T>(key: string, text: string): T {
  const unreadable = (why: string, hint: string, cause?: unknown): ShelflifeError =>
    new ShelflifeError('FORMAT', `The entry "${key}" in _shelflife ${why}.`, { hint, cause });
  let parsed: { v?: unknown; data: T } | null;
  try {
    parsed = JSON.parse(text);
  } catch (cause) {
    throw unreadable('is damaged', 'Delete that entry.', cause);
  }
  if (parsed?.v !== VERSION) throw unreadable(`has format version ${parsed?.v}`, 'Upgrade shelflife.');
  return parsed.data;
}

export function toSnapshot(entries: ReadonlyMap<string, string>): Snapshot {
  const under = <T>(prefix: string): Map<string, T> =>
    new Map(
      [...entries]
        .filter(([key]) => key.startsWith(prefix))
        .map(([key, text]) => [key.slice(prefix.length), decode<T>(key, text)]),
    );
  return { policies: under(policyKey('')), workers: under(workerKey('')) };
}

/** The store's state as versioned JSON. */
export class Ledger {
  readonly #state: State;
  readonly #written = new Map<string, string | undefined>();

  constructor(state: State) {
    this.#state = state;
  }

  async get<T>(key: string): Promise<T | undefined> {
    const text = await this.#state.get(key);
    return text === undefined ? undefined : decode<T>(key, text);
  }

  /**
   * Changes an entry atomically, and gives what it then holds. `change` may run more than once. It returns its
   * argument to leave the entry as it is, and `undefined` to delete it.
   */
  async update<T>(key: string, change: (current: T | undefined) => T | undefined): Promise<T | undefined> {
    for (;;) {
      const text = await this.#state.get(key);
      const next = change(text === undefined ? undefined : decode<T>(key, text));
      const written = encode(next);
      if (written === text || (await this.#state.swap(key, text, written))) return next;
    }
  }

  /** For an entry that only this process writes, which saves the read. */
  async overwrite<T>(key: string, next: T | undefined): Promise<void> {
    if (!(await this.#state.swap(key, this.#written.get(key), encode(next)))) await this.update(key, () => next);
    this.#written.set(key, encode(next));
  }

  async policy(name: string): Promise<PolicyEntry> {
    return (await this.get<PolicyEntry>(policyKey(name))) ?? {};
  }

  async updatePolicy(name: string, change: (current: PolicyEntry) => PolicyEntry): Promise<PolicyEntry> {
    return (await this.update<PolicyEntry>(policyKey(name), (current) => change(current ?? {}))) ?? {};
  }

  async snapshot(): Promise<Snapshot> {
    return toSnapshot(await this.#state.list(LIVE));
  }
}
