import pLimit from 'p-limit';
import { expiredPartitions, partitionStoreOf } from '../../partitions/catalog.ts';
import { type Partition, partitionNamed } from '../../partitions/period.ts';
import type { PartitionPolicy } from '../../policy/policy.ts';
import type { Pass, Remover, StepRequest, StepResult } from '../sweeper.ts';
import type { Intake } from './outbox-store.ts';
import type { PolicyOutbox } from './policy-outbox.ts';

/** Moves an expired partition's records into the outbox, step by step, and drops it once it is empty. */
export function partitionRemover({ core, store }: PolicyOutbox, policy: PartitionPolicy, intake: Intake): Remover {
  async function list(cutoff: number): Promise<Partition[]> {
    const closing = ((await store.closing?.()) ?? []).flatMap((name) => partitionNamed(policy, name) ?? []);
    return [...closing, ...(await expiredPartitions(core, policy, cutoff))];
  }

  function pass(): Pass {
    const inTurn = pLimit(1);
    let due: Partition[] | undefined;

    async function step({ cutoff, limit }: StepRequest): Promise<StepResult> {
      const partitions = await partitionStoreOf(core);
      due = (due ?? (await list(cutoff))).filter(({ deadline }) => deadline <= cutoff);
      if (!due[0]) return { removed: 0, more: (await partitions.shrink?.()) ?? false, deadlines: [] };
      const { name, deadline } = due[0];
      const removed = await store.empty?.(name, deadline, limit, intake);
      if (removed !== undefined) return { removed, more: true, deadlines: [deadline] };
      due.shift();
      return { removed: 0, more: true, deadlines: [], partitions: [name] };
    }

    return { step: (request) => inTurn(step, request) };
  }
  return { pass, evict: async () => 0 };
}
