import type { Store } from '../../engine/store.ts';
import { rtdbGuard } from './guard/rtdb-guard.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
import { dialect } from './rtdb-dialect.ts';
import { rtdbState } from './rtdb-state.ts';
import { rtdbSweeper } from './rtdb-sweeper.ts';
import { rtdbTable } from './rtdb-table.ts';

export function rtdbStore(connection: RtdbConnection): Store {
  return {
    dialect,
    // The database bills bytes and not requests, and it carries out one request at a time.
    tuning: { stepTime: 500, firstStep: 100, largestStep: 1000, concurrency: 2, slots: 4, billed: false },
    label: connection.label,
    state: rtdbState(connection),
    now: () => connection.now(),
    sweeper: (policy) => rtdbSweeper(connection, policy),
    table: (policy) => rtdbTable(connection, policy),
    guard: (handle, core) => rtdbGuard(handle, core, connection),
    outbox: async () => (await import('./rtdb-outbox.ts')).rtdbOutbox(connection),
    inspector: async () => (await import('./rtdb-inspector.ts')).rtdbInspector(connection),
    partitions: async () => (await import('./rtdb-partitions.ts')).rtdbPartitions(connection),
    close: async () => connection.close(),
  };
}
