import type { OutboxStore } from '../../engine/outbox/outbox-store.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
export function sqliteOutbox(_connection: SqliteConnection): OutboxStore {
  throw new Error('PLACEHOLDER');
}
