import type { Reference } from 'firebase-admin/database';
import type { Core } from '../../../engine/core.ts';
import type { FieldPolicy } from '../../../policy/policy.ts';
import { stampFor } from '../../../policy/stamp.ts';
import { StampedField } from '../../../policy/stamped-field.ts';
import { matchesWhere } from '../../../policy/where.ts';
import { agrees, fieldPath } from '../rtdb-keys.ts';
import { asRecord, fromLeaves, isNode, type Leaf } from '../rtdb-values.ts';
import { type Cover, Gate, type Path, peek } from './coverage.ts';
import { makeWay } from './make-way.ts';
import { below, type Change, insert, isSomething, storedTime } from './stamping.ts';
import type { WriteQueue } from './write-queue.ts';

/** A write to parts of one record. An expired record goes first, so that the write starts a new one. */
export class PartialWrite {
  readonly gate: Gate;
  readonly #core: Core;
  readonly #cover: Cover;
  readonly #path: Path;
  readonly #field: Path;
  #isNew = false;

  constructor(core: Core, from: Reference, cover: Cover, path: Path) {
    this.gate = new Gate(from, cover, path);
    this.#core = core;
    this.#cover = cover;
    this.#path = path.slice(0, cover.depth);
    this.#field = [...this.#path, ...cover.policy.field.split('.')];
  }

  get #time(): unknown {
    return this.gate.values.get(fieldPath(this.gate.policy.field)) ?? undefined;
  }

  /** This record, as one that is in the way. */
  expired(): [Cover, string[]] {
    return [this.#cover, [this.#path.join('/')]];
  }

  async makeWay(): Promise<void> {
    const { gate } = this;
    const exists = async (): Promise<boolean> => (await peek(gate.record.orderByKey().limitToFirst(1))) !== null;
    await makeWay(this.#core, async () => {
      await gate.read();
      // A push id is expired whether or not anything is stored under it.
      const isExpired =
        gate.deadline <= (await this.#core.clock.now()) && (this.#time !== undefined || (await exists()));
      return isExpired ? [this.expired()] : [];
    });
    this.#isNew = this.#time === undefined && stampFor(gate.policy, 0) !== undefined && !(await exists());
  }

  /**
   * Checks the changes, and stamps one that replaces the field's parent. Gives the stamp to add if none does.
   * `peers` are the same write under each policy on this record, this one included.
   */
  stamp(changes: readonly Change[], peers: readonly PartialWrite[], now: number): Change | undefined {
    const { policy, record } = this.gate;
    if (policy.format === 'pushId') return undefined;
    const written = changes.map(({ path, value }): Leaf => [path.slice(this.#path.length).join('/'), value]);
    const leaves = [...peers.flatMap(({ gate }) => [...gate.values]), ...written];
    const after = fromLeaves(leaves.map(([path, value]) => [path, value ?? undefined]));
    const matches = (one: FieldPolicy): boolean => matchesWhere(one.where, asRecord(one, record.key as string, after));
    const field = new StampedField(
      policy.field,
      peers.map(({ gate }) => gate.policy),
      now,
    );
    const stamp = field.stamp(matches);
    const change = changes.find(({ path }) => agrees(this.#field, path));
    if (!change) {
      const isDue = this.#isNew && stamp !== undefined && changes.some(({ value }) => isSomething(value));
      return isDue ? { path: this.#field, value: stamp } : undefined;
    }
    const rest = this.#field.slice(change.path.length);
    const time = change.path.length > this.#field.length ? {} : below(change.value, rest);
    if (isSomething(change.value)) field.check((one) => storedTime(one, time, now, typeof this.#time === 'number'));
    // A record that was there without a time was never to expire.
    const needsTime = this.#isNew || this.#time !== undefined;
    if (needsTime && time === undefined && stamp !== undefined && isSomething(change.value))
      change.value = insert(policy, change.value, rest, stamp);
    return undefined;
  }

  /**
   * The record may have expired and been removed while the write was on its way, which leaves the written parts with
   * no time. They get the old one, and so go the way of the rest. A record that holds more than the open writes have
   * put there may be the old one, whose time someone has taken away on purpose.
   */
  async mend(writes: WriteQueue): Promise<void> {
    const [time, { deadline, record, policy }] = [this.#time, this.gate];
    if (time === undefined || deadline > (await this.#core.clock.now())) return;
    const { open } = writes;
    if (open.some((path) => agrees(this.#field, path))) return;
    const isWritten = (place: Path, value: unknown): boolean =>
      open.some((path) => path.length <= place.length && path.every((key, at) => key === place[at])) ||
      (isNode(value) && Object.entries(value).every(([key, child]) => isWritten([...place, key], child)));
    if (isWritten(this.#path, await peek(record))) await setIfAbsent(record.child(fieldPath(policy.field)), time);
  }
}

export async function setIfAbsent(field: Reference, value: unknown): Promise<void> {
  await field.transaction((current) => (current === null ? value : undefined), undefined, false);
}
