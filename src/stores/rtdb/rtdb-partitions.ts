import type { PartitionStore } from '../../partitions/partition-store.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
export function rtdbPartitions(_connection: RtdbConnection): PartitionStore {
  throw new Error('PLACEHOLDER');
}
