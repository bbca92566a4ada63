import type { DataSnapshot } from 'firebase-admin/database';
import { deadlineOf } from '../../policy/expiry.ts';
import { valueAt } from '../../policy/field-path.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import { type Range, rangesOf } from '../../policy/range.ts';
import { MOST_MILLIS, pushIdPrefix } from '../../policy/time-format.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
import { checkIndex } from './rtdb-index.ts';
import { type Bound, between } from './rtdb-scanner.ts';
import { asRecord, childrenOf } from './rtdb-values.ts';

const MOST_RECORDS = 512;
const MOST_CHARACTERS = 100_000;

export interface Entry {
  readonly value: Bound;
  /** Infinity for a record that will not expire. */
  readonly deadline: number;
}

export const NEVER = Number.POSITIVE_INFINITY;

/** The range of every stored value that can be a time. */
export function wholeRange(policy: FieldPolicy): { min: Bound; max: Bound } {
  if (policy.format === 'iso') return { min: '1000-', max: '9999~' };
  const [{ min, max }] = rangesOf({ ...policy, keep: 0 }, { cutoff: MOST_MILLIS }) as [{ min: Bound; max: Bound }];
  return { min, max: policy.format === 'pushId' ? pushIdPrefix(64 ** 7 - 1).padEnd(20, 'z') : max };
}

/** The first few records of one parent from a stored time on, which a listener keeps up to date. */
export class Window {
  readonly start: Bound;
  readonly size: number;
  /** The listener has ended, and the entries are out of date. */
  broken = false;
  readonly #policy: FieldPolicy;
  #snapshot: DataSnapshot | undefined;
  #entries: readonly Entry[] | undefined;
  #heavy = false;
  #stop: (() => void) | undefined;

  constructor(policy: FieldPolicy, start: Bound, size: number) {
    this.#policy = policy;
    this.start = start;
    this.size = size;
  }

  async open(connection: RtdbConnection, parent: string, wake: () => void): Promise<void> {
    // With no index a listener is not refused: it is sent the whole node.
    await checkIndex(connection, this.#policy, parent);
    let told: number | undefined;
    let telling = false;
    const tell = (): void => {
      telling = false;
      const deadline = this.first();
      if (!this.broken && (deadline !== told || deadline === NEVER)) wake();
      told = deadline;
    };
    const changed = (snapshot: DataSnapshot): void => {
      const isFirst = !this.#snapshot;
      [this.#snapshot, this.#entries] = [snapshot, undefined];
      if (isFirst) told = this.first();
      else if (!telling) telling = Boolean(setImmediate(tell));
    };
    const failed = (): void => {
      this.broken = true;
      wake();
    };
    const { max } = wholeRange(this.#policy);
    const session = await connection.session();
    this.#stop = await session.listen(
      parent,
      (node) => between(this.#policy, node, this.start, max).limitToFirst(this.size),
      changed,
      failed,
    );
  }

  close(): void {
    this.broken = true;
    this.#stop?.();
  }

  get entries(): readonly Entry[] {
    this.#entries ??= (this.#snapshot ? childrenOf(this.#snapshot) : []).map((child) => {
      const record = asRecord(this.#policy, child.key as string, child.val());
      const deadline = deadlineOf(this.#policy, record);
      return {
        value: valueAt(record, this.#policy.field) as Bound,
        deadline: typeof deadline === 'number' ? deadline : NEVER,
      };
    });
    return this.#entries;
  }

  first(): number {
    return Math.min(...this.entries.map(({ deadline }) => deadline));
  }

  /** Whether nothing in the range can expire before `first()`. Only among texts can a later one be sooner. */
  answers({ min, max }: Range): boolean {
    if (this.start > (min as Bound)) return false;
    const last = this.entries[this.size - 1];
    return !last || last.value > max || (this.#policy.format !== 'iso' && this.first() !== NEVER);
  }

  canGrow(): boolean {
    this.#heavy ||= this.size >= MOST_RECORDS || JSON.stringify(this.#snapshot).length >= MOST_CHARACTERS;
    return !this.#heavy;
  }
}
