import type { Core } from '../engine/core.ts';
import type { Stuck } from '../engine/report.ts';
import { HORIZON, type Pass, type Sweeper } from '../engine/sweeper.ts';
import { ShelflifeError } from '../policy/error.ts';
import type { PartitionPolicy } from '../policy/policy.ts';
import { expiredPartitions, partitionStoreOf, readCatalog, strayNames } from './catalog.ts';
import type { Partition } from './period.ts';

const EXAMPLES = 5;
/** Counting all records is for a share that people read, so it is given up where it would take long. */
const MOST_SIZED = 200;
const LARGEST_SIZED = 1_000_000;

const written = new WeakMap<Core, Set<string>>();

/** The application makes this policy's partitions through shelflife, so having none yet is no sign of a typo. */
export function expectPartitions(core: Core, policy: string): void {
  written.set(core, (written.get(core) ?? new Set<string>()).add(policy));
}

function describeStrays(policy: PartitionPolicy, strays: readonly string[]): Stuck {
  const ids = strays.toSorted().slice(0, EXAMPLES);
  const names = `${ids.join(', ')}${strays.length > ids.length ? ` and ${strays.length - ids.length} more` : ''}`;
  return {
    reason: 'unreadable',
    count: strays.length,
    atLeast: false,
    ids,
    attention: false,
    message: `Left alone, as the name is no period in the pattern ${policy.pattern.text}: ${names}.`,
    hint: 'Rename them to fit it, unless they are meant to stay.',
  };
}

/** A step drops one whole partition, oldest first, however many records it holds. */
export function partitionSweeper(core: Core, policy: PartitionPolicy): Sweeper {
  async function total(partitions: readonly Partition[], cap: number): Promise<number> {
    const store = await partitionStoreOf(core);
    let count = 0;
    for (const { name } of partitions) if (count < cap) count += await store.count(name, cap - count);
    return count;
  }

  function pass(): Pass {
    let listed: Promise<Partition[]> | undefined;
    let taken = 0;
    return {
      async step({ cutoff }) {
        const store = await partitionStoreOf(core);
        listed ??= expiredPartitions(core, policy, cutoff);
        const due = await listed;
        const partition = due[taken++];
        if (!partition) return { removed: 0, more: (await store.shrink?.()) ?? false, deadlines: [] };
        const more = taken < due.length || store.shrink !== undefined;
        if (partition.deadline > cutoff) return { removed: 0, more, deadlines: [] };
        const removed = await store.drop(partition.name);
        return { removed, more, deadlines: [partition.deadline], partitions: [partition.name] };
      },
    };
  }

  return {
    pass,
    evict: async () => 0,
    prepare: async () => undefined,

    async check() {
      if (written.get(core)?.has(policy.name)) return undefined;
      const { partitions, strays } = await readCatalog(core, policy);
      // A pattern that has been approved has matched before: all its partitions have expired since.
      if (
        partitions.length > 0 ||
        (await core.ledger.policy(policy.name)).approved?.form.target === policy.pattern.text
      ) {
        return undefined;
      }
      const beside = strays.length > 0 ? ` These names do not fit it: ${strays.slice(0, 3).join(', ')}.` : '';
      throw new ShelflifeError(
        'NO_COLLECTION',
        `Nothing in ${core.store.label} is named like ${policy.pattern.text}.`,
        {
          hint: `Check the pattern, or write the first record.${beside}`,
        },
      );
    },

    async earliest({ cutoff }) {
      const due = await expiredPartitions(core, policy, cutoff + HORIZON);
      return due.length > 0 ? due.reduce((first, { deadline }) => Math.min(first, deadline), Infinity) : undefined;
    },

    count: async (cutoff, cap) => total(await expiredPartitions(core, policy, cutoff), cap),

    async size() {
      const { partitions } = await readCatalog(core, policy);
      if (partitions.length > MOST_SIZED) return undefined;
      const count = await total(partitions, LARGEST_SIZED);
      return count < LARGEST_SIZED ? count : undefined;
    },

    async probe() {
      const strays = await strayNames(core, policy);
      return { suspects: [], stuck: strays.length > 0 ? [describeStrays(policy, strays)] : [] };
    },
  };
}
