import type { OutboxStore } from '../../engine/outbox/outbox-store.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
export function rtdbOutbox(_connection: RtdbConnection): OutboxStore {
  throw new Error('PLACEHOLDER');
}
