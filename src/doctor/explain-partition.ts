import type { Core } from '../engine/core.ts';
import { datedPartitions, partitionStoreOf, readCatalog } from '../partitions/catalog.ts';
import { partitionAt, partitionNamed } from '../partitions/period.ts';
import { timeOfId } from '../partitions/record-id.ts';
import type { PartitionPolicy } from '../policy/policy.ts';
import { formatTime } from '../policy/time-zone.ts';
import type { Reading } from './explain.ts';

/** `id` is the name of a partition, or an id that `shelf.partitioned()` gave. */
export async function explainPartition(core: Core, policy: PartitionPolicy, id: string): Promise<Reading | undefined> {
  const time = timeOfId(id);
  const named = time === undefined ? partitionNamed(policy, id) : partitionAt(policy, time);
  if (!named) {
    const { strays } = await readCatalog(core, policy);
    if (!strays.includes(id)) return undefined;
    return { expiry: 'its name stands for no period', reason: 'unreadable', notes: [] };
  }
  const partition = (await datedPartitions(core, policy, named)).find(({ name }) => name === named.name);
  if (!partition) return undefined;
  if (time === undefined) {
    const [start, end] = [partition.start, partition.end].map((edge) => formatTime(edge, policy.timeZone));
    return { expiry: partition.deadline, notes: [`This partition holds the time from ${start} to ${end}.`] };
  }
  if (!(await (await partitionStoreOf(core)).tables.get(partition.name, id))) return undefined;
  const notes = [`Its partition, ${partition.name}, is dropped at ${formatTime(partition.deadline, 'UTC')}.`];
  return { expiry: policy.since === undefined ? named.deadline : time + policy.keep, notes };
}
