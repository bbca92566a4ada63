import type { PartitionStore } from '../../partitions/partition-store.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
export function sqlitePartitions(_connection: SqliteConnection): PartitionStore {
  throw new Error('PLACEHOLDER');
}
