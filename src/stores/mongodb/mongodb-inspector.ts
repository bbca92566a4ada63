import type { Inspector } from '../../doctor/inspector.ts';
import type { MongodbConnection } from './mongodb-connection.ts';
export function mongodbInspector(_connection: MongodbConnection): Inspector {
  throw new Error('PLACEHOLDER');
}
