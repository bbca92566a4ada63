import { setTimeout } from 'node:timers/promises';
import type { Core } from '../engine/core.ts';
import { mustEvict } from '../engine/pending-edit.ts';
import { ShelflifeError } from '../policy/error.ts';
import type { FieldPolicy, Policy } from '../policy/policy.ts';
import { isWritable, readTime } from '../policy/time-format.ts';
import { gathered } from './gathered-table.ts';
import type { RecordTable, Row } from './record-table.ts';

/** What to make of a record: a row to write, or `undefined` to delete it. It may be asked more than once. */
export type Change = (live: Row | undefined, now: number) => Row | undefined | typeof LEAVE;

/** Writes nothing, whatever is there. */
export const LEAVE = Symbol('leave');

const MOST_ATTEMPTS = 100;

function refuse(policy: Policy, why: string, hint: string): never {
  throw new ShelflifeError('USAGE', `records() cannot use the policy "${policy.name}": ${why}.`, { hint });
}

function checkPolicy(policy: Policy): FieldPolicy {
  if (policy.kind === 'partitions') refuse(policy, 'it drops partitions', 'Use shelf.partitioned().');
  if (!isWritable(policy.format)) refuse(policy, 'it reads its time from an id', 'Name a field, as in since: at.');
  if (/^(_?id|v|value)(\.|$)/i.test(policy.field)) {
    refuse(policy, `records keep something else in "${policy.field}"`, 'Name another field, such as expiresAt.');
  }
  return policy;
}

/** A policy's records under the policies as they stand: which rows are live, and how one is changed safely. */
export class RecordCollection {
  readonly policy: FieldPolicy;
  readonly table: RecordTable;
  /** The policies that can expire a record here. */
  readonly covering: readonly FieldPolicy[];
  readonly #core: Core;
  readonly #changing = new Map<string, Promise<unknown>>();

  constructor(core: Core, name: string) {
    this.#core = core;
    this.policy = checkPolicy(core.policy(name));
    this.covering = core.covering(this.policy.collection);
    for (const other of this.covering) {
      if (other.where.length > 0) {
        refuse(other, "its `where` cannot see inside a record's value", 'Give each kind of record its own policy.');
      }
      if (other.field !== this.policy.field || other.format !== this.policy.format) {
        const why = `"${other.name}" covers the same collection by another field or format, and a record holds one time`;
        refuse(this.policy, why, 'Give both the same field and format, or different collections.');
      }
    }
    this.table = gathered(core.store.table(this.policy));
  }

  /** Infinity for a row that never expires. */
  deadlineOf(row: Row, policies: readonly FieldPolicy[] = this.covering): number {
    let earliest = Number.POSITIVE_INFINITY;
    for (const policy of policies) {
      const time = readTime(row.time, policy);
      if (typeof time === 'number') earliest = Math.min(earliest, time + policy.keep);
    }
    return earliest;
  }

  /** Whether an expired row owes an event or awaits an approval, so that a write must look before it replaces one. */
  mustEvict(): boolean | Promise<boolean> {
    const answers = this.covering.map((policy) => mustEvict(this.#core, policy));
    if (answers.every((answer) => answer === false)) return false;
    return Promise.all(answers).then((known) => known.includes(true));
  }

  /** Gives a promise only for `cleanOnWrite`. */
  wrote(): Promise<unknown> | undefined {
    const cleanings = this.covering.map((policy) => this.#core.wrote(policy));
    return cleanings.some(Boolean) ? Promise.all(cleanings) : undefined;
  }

  /** Writes a row after looking at what it replaces, and says whether it did. */
  async replace(row: Row, ifAbsent = false): Promise<boolean> {
    const before = await this.change(row.id, (live) => (live && ifAbsent ? LEAVE : row));
    return !(before && ifAbsent);
  }

  /** Changes one record atomically, and gives the live row that the change was made to. */
  change(id: string, change: Change): Promise<Row | undefined> {
    // Callers in this process take turns, or each round of a race would have one winner and send all others back.
    const run = (): Promise<Row | undefined> => this.#change(id, change);
    const result = this.#changing.get(id)?.then(run, run) ?? run();
    const forget = (): unknown => this.#changing.get(id) === result && this.#changing.delete(id);
    this.#changing.set(id, result);
    result.then(forget, forget);
    return result;
  }

  async #change(id: string, change: Change): Promise<Row | undefined> {
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      if (attempt > 1) await setTimeout(Math.random() * attempt * 2);
      const row = await this.table.get(id);
      const now = await this.#core.clock.now();
      const live = row && this.deadlineOf(row) > now ? row : undefined;
      const next = change(live, now);
      if (next === LEAVE || next === row) return live;

      const evicting = row && !live && (await this.#evictingPolicy(row, now));
      if (evicting) await this.#core.evict(evicting, [this.table.nativeId(id)]);
      else if (await this.table.swap(id, row, next)) return live;
    }
    throw new ShelflifeError('BUSY', `A record in "${this.policy.collection}" keeps changing under this write.`, {
      hint: 'Try again.',
      transient: true,
    });
  }

  async #evictingPolicy(row: Row, now: number): Promise<FieldPolicy | undefined> {
    for (const policy of this.covering) {
      if (this.deadlineOf(row, [policy]) <= now && (await mustEvict(this.#core, policy))) return policy;
    }
    return undefined;
  }
}
