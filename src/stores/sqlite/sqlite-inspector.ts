import type { Inspector } from '../../doctor/inspector.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
export function sqliteInspector(_connection: SqliteConnection): Inspector {
  throw new Error('PLACEHOLDER');
}
