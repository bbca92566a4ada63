import pLimit from 'p-limit';
import type { Core } from '../engine/core.ts';
import type { Stuck } from '../engine/report.ts';
import { HORIZON, type Pass, type StepRequest, type StepResult, type Sweeper } from '../engine/sweeper.ts';
import { counted } from '../engine/wording.ts';
import { HOUR } from '../policy/duration.ts';
import { ShelflifeError } from '../policy/error.ts';
import type { PartitionPolicy } from '../policy/policy.ts';
import { expiredPartitions, isWrittenHere, partitionStoreOf, readCatalog, strayNames } from './catalog.ts';
import type { Partition } from './period.ts';

const EXAMPLES = 5;
/** Counting all records is for a share that people read, so it is given up where it would take long. */
const MOST_SIZED = 200;
const LARGEST_SIZED = 1_000_000;

function describeStrays(policy: PartitionPolicy, strays: readonly string[]): Stuck {
  const ids = strays.toSorted().slice(0, EXAMPLES);
  return {
    reason: 'unreadable',
    count: strays.length,
    atLeast: false,
    ids,
    attention: false,
    message: `Beside the partitions, ${counted(strays.length, 'name stands', 'names stand')} for no period in ${policy.pattern.text}, and will stay.`,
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

  /** The partitions that were due within the hour when they were last listed, and are still there. */
  let known: Set<Partition> | undefined;

  /** A worker's looks are narrow only while a deep one would cost too much, so those do not list again. */
  async function dueBy(cutoff: number, from: number | undefined): Promise<Partition[]> {
    if (from === undefined || !known) known = new Set(await expiredPartitions(core, policy, cutoff + HOUR));
    return [...known].filter(({ deadline }) => deadline <= cutoff).sort((a, b) => a.deadline - b.deadline);
  }

  function pass(from?: number): Pass {
    const inTurn = pLimit(1);
    let due: Partition[] | undefined;

    async function step({ cutoff }: StepRequest): Promise<StepResult> {
      const store = await partitionStoreOf(core);
      due ??= await dueBy(cutoff, from);
      const [partition] = due;
      if (!partition || partition.deadline > cutoff) {
        return { removed: 0, more: (await store.shrink?.()) ?? false, deadlines: [] };
      }
      const deadlines = [partition.deadline];
      const piece = (await store.thin?.(partition.name)) ?? 0;
      if (piece > 0) return { removed: piece, more: true, deadlines };
      const removed = await store.drop(partition.name);
      due.shift();
      known?.delete(partition);
      return { removed, more: due.length > 0 || store.shrink !== undefined, deadlines, partitions: [partition.name] };
    }
    return { step: (request) => inTurn(step, request) };
  }

  return {
    pass,
    evict: async () => 0,
    prepare: async () => undefined,

    async check() {
      if (isWrittenHere(core, policy)) return undefined;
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

    earliest: async ({ cutoff, from }) => (await dueBy(cutoff + HORIZON, from))[0]?.deadline,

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
