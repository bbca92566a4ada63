import type { Store, Tuning } from '../../engine/store.ts';
import { mongodbGuard } from './guard/mongodb-guard.ts';
import type { MongodbConnection } from './mongodb-connection.ts';
import { dialect } from './mongodb-dialect.ts';
import { replicationLag } from './mongodb-lag.ts';
import { mongodbState } from './mongodb-state.ts';
import { mongodbSweeper } from './mongodb-sweeper.ts';
import { mongodbTable } from './mongodb-table.ts';
import { Target } from './mongodb-target.ts';

const tuning: Tuning = { stepTime: 700, firstStep: 300, largestStep: 10_000, concurrency: 2, slots: 6, billed: false };

export function mongodbStore(connection: MongodbConnection, close: () => Promise<void>): Store {
  return {
    dialect,
    tuning,
    label: connection.label,
    state: mongodbState(connection),
    now: async () => Number((await connection.hello()).localTime),
    sweeper: (policy) => mongodbSweeper(new Target(connection, policy)),
    table: (policy) => mongodbTable(connection, policy),
    guard: (handle, core) => mongodbGuard(handle, core, connection.db),
    outbox: async () => (await import('./mongodb-outbox.ts')).mongodbOutbox(connection),
    inspector: async () => (await import('./mongodb-inspector.ts')).mongodbInspector(connection),
    partitions: async () => (await import('./mongodb-partitions.ts')).mongodbPartitions(connection),
    lag: () => replicationLag(connection),
    close,
  };
}
