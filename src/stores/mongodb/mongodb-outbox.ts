import type { OutboxStore } from '../../engine/outbox/outbox-store.ts';
import type { MongodbConnection } from './mongodb-connection.ts';
export function mongodbOutbox(_connection: MongodbConnection): OutboxStore {
  throw new Error('PLACEHOLDER');
}
