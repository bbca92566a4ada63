import { DAY } from '../policy/duration.ts';
import type { PartitionPolicy } from '../policy/policy.ts';
import type { PartitionTables } from './partition-store.ts';
import { type Partition, partitionAt } from './period.ts';

const MOST_REMEMBERED = 10_000;

/** Finds and makes the partitions of one form of a policy, and remembers both, as they cost more than a write. */
export class Router {
  readonly policy: PartitionPolicy;
  readonly #days = new Map<number, Partition[]>();
  readonly #created = new Map<string, Promise<void>>();

  constructor(policy: PartitionPolicy) {
    this.policy = policy;
  }

  route(time: number): Partition | undefined {
    const day = Math.floor(time / DAY);
    const known = this.#days.get(day) ?? [];
    const found = known.find(({ start, end }) => start <= time && time < end);
    if (found) return found;
    const partition = partitionAt(this.policy, time);
    // Periods can overlap, as where the clocks go back, so one is remembered only if it has its edges to itself.
    if (partition && this.#standsAlone(partition)) {
      if (this.#days.size >= MOST_REMEMBERED) this.#days.clear();
      this.#days.set(day, [...known, partition]);
    }
    return partition;
  }

  create(tables: PartitionTables, { name }: Partition): Promise<void> {
    let created = this.#created.get(name);
    if (!created) {
      if (this.#created.size >= MOST_REMEMBERED) this.#created.clear();
      created = tables.create(name, this.policy);
      this.#created.set(name, created);
      created.catch(() => this.forget(name));
    }
    return created;
  }

  /** After a failed write, as someone may have dropped the partition by hand. */
  forget(name: string): void {
    this.#created.delete(name);
  }

  #standsAlone({ start, end }: Partition): boolean {
    return partitionAt(this.policy, start - 1)?.end === start && partitionAt(this.policy, end)?.start === end;
  }
}
