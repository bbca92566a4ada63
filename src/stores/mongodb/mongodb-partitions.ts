import type { PartitionStore } from '../../partitions/partition-store.ts';
import type { MongodbConnection } from './mongodb-connection.ts';
export function mongodbPartitions(_connection: MongodbConnection): PartitionStore {
  throw new Error('PLACEHOLDER');
}
